package auditor

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"slices"

	"github.com/counterfoil/counterfoil/internal/audit/foreign"
	"github.com/counterfoil/counterfoil/internal/format/packet"
	"github.com/counterfoil/counterfoil/internal/text"
	"github.com/counterfoil/counterfoil/verify"
)

const headSize = 64 << 10

// headOf returns the start of the input as plain text, and leaves it unread.
func headOf(in *bufio.Reader) []byte {
	raw, _ := in.Peek(headSize) // the reader that follows meets any error again
	start := text.NewReader(text.Gunzip(bytes.NewReader(raw)))
	head, _ := io.ReadAll(io.LimitReader(start, headSize))
	return head
}

// isForeign reports whether an input is in another implementation's format.
func isForeign(head []byte) bool {
	ours := bytes.Contains(head, []byte(`"`+packet.Marker+`"`)) && packet.Opens(bytes.TrimSpace(head))
	return !ours && foreign.Recognise(head)
}

func (r *run) readForeign(in *bufio.Reader) (*result, error) {
	for _, name := range r.LocalFlagNames() {
		if !slices.Contains([]string{"key", "json", "log"}, name) {
			return nil, fmt.Errorf("--%s is for Counterfoil's own exports and packets, and this file is in another format", name)
		}
	}
	found := foreign.Read(text.Gunzip(in), r.opts.Keys)
	res := &result{sound: found.Valid || found.Verdict == verify.Consistent, Report: &found.Report}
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
