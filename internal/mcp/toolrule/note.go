package toolrule

import (
	"context"
	"fmt"
	"time"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/internal/money"
)

// A Refusal says, in words for the model, why a tool did not run.
type Refusal struct {
	// Status is empty if no claim was judged.
	Status chain.Status
	Ref    string
	Text   string
	// Cause is set when the log did not answer. It is for a person, not for the model.
	Cause error
}

func (r *Refusal) Error() string { return r.Text }

func refused(answer chain.Answer) *Refusal {
	text := fmt.Sprintf("%s: the tool did not run now: %s", answer.Status, answer.Reason)
	if answer.Code == "awaiting_approval" {
		text += ", or ask a person; then make the same call again (request " + answer.Request + ")"
	} else if answer.Ref != "" {
		text += " (action " + answer.Ref + ")"
	}
	return &Refusal{Status: answer.Status, Ref: answer.Ref, Text: text}
}

func badCall(err error) *Refusal { return &Refusal{Text: "the tool did not run: " + err.Error()} }

// Unanswered is the refusal of a call about which the log could not be asked.
func Unanswered(cause error) *Refusal {
	return &Refusal{Text: "the tool did not run, because its guard did not answer; wait or ask a person", Cause: cause}
}

// ReplayNote tells the model that a result is a recorded one, and how to repeat
// the action on purpose if it may.
func (g *Guard) ReplayNote(ctx context.Context, c *Call, answer chain.Answer) string {
	note := fmt.Sprintf("this is a replay. The action was already done at %s, and the tool did not run again (action %s).",
		answer.Settled.Format(time.RFC3339), answer.Ref)
	if len(answer.Result) == 0 {
		note += " Its result was not kept."
	}
	if answer.ReversedAmount != "" || len(answer.ReversedBy) > 0 {
		note += " Note: " + answer.Reason + "."
	}
	if c.Clamped(answer) {
		note += " Note that " + c.ClampNote(answer) + "."
	}
	if c.repeatable() {
		note += fmt.Sprintf(" If you were retrying, stop here. Only if you mean to do it once more, add the argument %q: %q.", RepeatArgument, g.lastRepeat(ctx, c, answer.Ref))
	}
	return note
}

// ClampNote tells the model of an amount that was lowered: see Clamped.
func (c *Call) ClampNote(answer chain.Answer) string {
	return fmt.Sprintf("the mandate lowered %s to %s", c.rule.Payment.Amount.argument(), money.Point(answer.Amount, int(c.rule.Payment.Decimals)))
}

// UnknownNote tells the model of a call whose outcome is not known.
func UnknownNote(ref string) string {
	return "UNKNOWN: the action may have taken effect; do not send it again, but wait or ask a person (action " + ref + ")"
}
