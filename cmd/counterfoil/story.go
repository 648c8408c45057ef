package main

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/counterfoil/counterfoil/internal/audit/timeline"
	"github.com/counterfoil/counterfoil/internal/text"
	"github.com/counterfoil/counterfoil/receipt"
)

// Short names for the wording that all commands share with the console.
var (
	cause            = timeline.Cause
	when, shorten    = timeline.When, timeline.Shorten
	prefixed, joined = timeline.Prefixed, timeline.Joined
)

// A story is one action's timeline, for a terminal. Each line is made safe to show
// there, since it holds the log's text.
type story struct {
	action   receipt.Action
	receipts []receipt.Receipt
	read     func(digest string) ([]byte, error)

	w   io.Writer
	err error // the first error
}

func (s *story) write() error {
	a := &s.action
	told, err := timeline.Tell(a, s.receipts, when, s.read)
	if err != nil {
		return err
	}
	for _, line := range slices.Concat(told.Lines(a), []string{""}, strings.Split(timeline.Meaning(a, when)+nextStep(a), "\n")) {
		if _, err := fmt.Fprintln(s.w, text.Safe(line)); err != nil {
			return err
		}
	}
	return nil
}

func nextStep(a *receipt.Action) string {
	resolve := fmt.Sprintf("\n  counterfoil resolve %s \\\n    --revision %s \\\n    --reason TEXT --status succeeded    (or failed)", a.Ref, a.Revision)
	switch a.State {
	case receipt.Succeeded:
		return " Nothing ages out: to repeat\nthe action on purpose, claim it with a new --id."
	case receipt.Disputed:
		return " Compare them with the provider's,\nthen say which is true:" + resolve
	case receipt.Unknown:
		return " Look in the provider's records\nfor the key " + a.IdempotencyKey + ", then say what you found:" + resolve
	}
	return ""
}

func (s *story) body(digest string) []byte {
	data, err := s.read(digest)
	s.err = cmp.Or(s.err, err)
	return data
}
