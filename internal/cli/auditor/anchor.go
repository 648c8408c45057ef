package auditor

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/counterfoil/counterfoil/internal/anchor/attest"
	"github.com/counterfoil/counterfoil/internal/format/wire"
	"github.com/counterfoil/counterfoil/receipt"
)

// anchorReport is the member "anchors" of the JSON report.
type anchorReport struct {
	// Reach counts the receipts, from the first, that all the evidence asked for covers.
	Reach   int64           `json:"reach"`
	Beyond  int64           `json:"beyond"`
	Quorum  int             `json:"quorum,omitzero"`
	Sources []attest.Source `json:"sources"`
	List    []attest.Anchor `json:"list"`
}

func startAnchors(r *run) error {
	witnesses, err := attest.LoadWitnesses(r.StringSlice("witness"))
	if err != nil {
		return fmt.Errorf("--witness: %w", err)
	}
	quorum := len(witnesses)
	if r.IsSet("quorum") {
		if quorum = r.Int("quorum"); len(witnesses) == 0 {
			return errors.New("--quorum needs --witness")
		} else if quorum < 1 || quorum > len(witnesses) {
			return fmt.Errorf("--quorum must be from 1 to %d, the number of different keys given with --witness", len(witnesses))
		}
	}
	roots, err := attest.LoadRoots(r.StringSlice("tsa-root"))
	if err != nil {
		return fmt.Errorf("--tsa-root: %w", err)
	}
	tally := attest.NewTally(witnesses, quorum, roots)
	if err := r.audit.EachKept(func(e *wire.Entry) { tally.Add(&e.Receipt) }, receipt.KindAnchor); err != nil {
		return err
	}
	tally.SeeFirst(r.audit.Resumed())
	r.onReceipt(func(rc *receipt.Receipt, _ string) { tally.Add(rc) })
	r.onEnd(func(res *result) error {
		reportAnchors(res, tally, quorum)
		return nil
	})
	return nil
}

func reportAnchors(res *result, tally *attest.Tally, quorum int) {
	if len(tally.Anchors)+len(tally.Sources) == 0 {
		return
	}
	tally.Packet = res.Packet != nil
	tally.Finish()
	reach, err := tally.Reach()
	if err != nil {
		res.fail(wire.Code(err), "%s", err)
	}
	report := anchorReport{reach, tally.Beyond(reach), quorum, tally.Sources, tally.Anchors}
	res.add("anchors", report, "Anchors", describeAnchors(report)...)
	if reach > 0 && (len(res.Checkpoints) == 0 || reach > slices.Max(res.Checkpoints)) {
		res.checked("whether the key holder dropped or rewrote receipts")
		res.NotChecked = append(res.NotChecked, fmt.Sprintf("whether the key holder dropped or rewrote receipts after the first %d, where the anchors end", reach))
	}
	if slices.ContainsFunc(tally.Sources, func(s attest.Source) bool { return s.Type == attest.TypeStamp && s.Anchors > 0 }) {
		res.NotChecked = append(res.NotChecked,
			"whether another history was stamped too: a time stamp shows only that this one existed by its time",
			"whether a time-stamp authority's certificate was revoked")
	}
	var unchecked int64
	for _, a := range report.List {
		if a.Status == attest.NotChecked {
			unchecked++
		}
	}
	if unchecked > 0 {
		res.NotChecked = append(res.NotChecked, fmt.Sprintf("%s, of %d in all", count(unchecked, "anchor"), len(report.List)))
	}
}

// describeAnchors gives a line to each witness and root, and one to each group of
// anchors that have the same target and were not checked for the same reason.
func describeAnchors(r anchorReport) (lines []string) {
	if r.Reach > 0 {
		lines = append(lines, fmt.Sprintf("your evidence covers the first %s; %d beyond", count(r.Reach, "receipt"), r.Beyond))
	}
	for _, s := range r.Sources {
		line := fmt.Sprintf("%s %s: %s", s.Type, s.Name, count(s.Anchors, "good anchor"))
		if s.Anchors > 0 {
			line += fmt.Sprintf("; covers the first %d as of %s; %d beyond", s.Reach, s.Last.Format(time.RFC3339), s.Beyond)
		}
		if s.Anchors > 1 {
			line += "; the earliest is of " + s.First.Format(time.RFC3339)
		}
		lines = append(lines, line)
	}
	counts := map[[3]string]int64{}
	var newest []attest.Anchor
	for _, a := range slices.Backward(r.List) {
		if key := [3]string{a.Type, a.Target, a.Cause}; a.Status == attest.NotChecked {
			if counts[key]++; counts[key] == 1 {
				newest = append(newest, a)
			}
		}
	}
	for _, a := range slices.Backward(newest) {
		lines = append(lines, fmt.Sprintf("not checked: %s %.100s: %s; would cover the first %d; %s",
			a.Type, a.Target, count(counts[[3]string{a.Type, a.Target, a.Cause}], "anchor"), a.Reach, a.Cause))
	}
	return lines
}
