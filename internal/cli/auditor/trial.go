package auditor

import (
	"fmt"

	"github.com/counterfoil/counterfoil/internal/audit/timeline"
	"github.com/counterfoil/counterfoil/internal/money"
	"github.com/counterfoil/counterfoil/internal/rules"
)

// trialExtension says what a trial log would have stopped, which is why one is run.
var trialExtension = extension{start: func(r *run) error {
	r.onEnd(func(res *result) error {
		if !res.Trial || res.Packet != nil {
			return nil
		}
		stopped, err := r.audit.Rules().Stopped()
		var lines []string
		for _, s := range stopped {
			claims := count(s.Claims, "claim") + timeline.Prefixed(" for ", money.Format(s.Amount, s.Currency))
			lines = append(lines, fmt.Sprintf("%s: %s (%s)", s.Effect, claims, timeline.Joined(", ", s.Answer, s.Code)))
		}
		if lines == nil {
			stopped, lines = []rules.Stopped{}, []string{"nothing"}
		}
		res.addFirst("would_have_stopped", stopped, "A real log would have stopped, in all", lines...)
		return err
	})
	return nil
}}
