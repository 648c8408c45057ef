package audit

import (
	"fmt"
	"io"

	others "github.com/counterfoil/counterfoil/internal/foreign"
	"github.com/counterfoil/counterfoil/verify"
)

func init() {
	recognise(foreign{claims: others.Recognise, read: readOthers})
	extend(extension{help: `FILE may also hold the receipts of Nobulex, Agent Receipts or ScopeBlind/Acta, or
an action-ref envelope. An envelope is unsigned, so it exits with 3 at best.`})
}

func readOthers(r *run, in io.Reader) (*result, error) {
	found := others.Read(in, r.opts.Keys)
	res := &result{Report: &verify.Report{
		Valid: found.Valid, Verdict: found.Verdict, Error: found.Error, Receipts: found.Receipts, NotChecked: found.NotChecked,
	}}
	switch found.Verdict {
	case verify.Valid:
		res.headline = fmt.Sprintf("VALID: %s in the %s format, signed by your key", count(found.Receipts, "receipt"), found.Title)
	case verify.Consistent:
		res.headline = "CONSISTENT, but not verified: " + found.Error.Cause
	}
	res.facts = []string{"format      " + found.Title, fmt.Sprintf("receipts    %d", found.Receipts)}
	for _, key := range found.Signers {
		res.facts = append(res.facts, "key         "+key)
	}
	res.add("format", found.Format, "")
	return res, nil
}
