package toolrule

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/internal/format/jsonval"
	"github.com/counterfoil/counterfoil/internal/text"
	"github.com/counterfoil/counterfoil/receipt"
)

// RepeatArgument is where a model cites the action that it means to repeat.
const RepeatArgument = "counterfoil_repeat"

var actionRef = text.Pattern(`\b[0-9a-f]{64}\b`)

// citation returns the action_ref in the value of RepeatArgument, or "". A model
// that must fill in every argument writes "null", "none" or false there. Such a call
// is an ordinary one, which runs only if it has not run before.
func citation(value json.RawMessage) string {
	text, _ := jsonval.Scalar(value)
	if ref := actionRef().FindString(strings.ToLower(text)); strings.Trim(ref, "0") != "" {
		return ref
	}
	return ""
}

// repeatID names the one repeat of an action, so that a repeat too is safe to retry.
func repeatID(ref string) string { return "repeat:" + ref }

func (c *Call) repeatable() bool { return c.rule.repeatable() && !c.Paid }

// nameRepeat gives the call a new id if it cites a success of the same call.
func (g *Guard) nameRepeat(ctx context.Context, c *Call) error {
	if !c.repeatable() {
		return &Refusal{Status: chain.Denied, Text: "the tool did not run: this call cannot be repeated on purpose; if it must happen again, ask a person"}
	}
	cited, err := g.Log.Action(ctx, c.cites)
	if _, refused := errors.AsType[*receipt.Error](err); err != nil && !refused {
		return err
	}
	was := cited.Intent
	if was.ID = ""; err != nil || !slices.ContainsFunc(append(c.former, nameOf(c.Intent)), func(name receipt.Intent) bool { return sameName(name, was) }) {
		return badCall(fmt.Errorf("%s does not name an earlier action of this same call; leave it out", RepeatArgument))
	}
	if cited.State != receipt.Succeeded {
		return &Refusal{Status: chain.Denied, Ref: cited.Ref, Text: "the tool did not run: only an action that is known to be done can be repeated; wait or ask a person"}
	}
	was.ID = repeatID(cited.Ref)
	c.adopt(was)
	return nil
}

// lastRepeat follows an action's repeats to the last that is done, which is the
// one to cite. If it stops early, citing what it returns is a replay, and so does no harm.
func (g *Guard) lastRepeat(ctx context.Context, c *Call, ref string) string {
	ctx, cancel := LogContext(ctx)
	defer cancel()
	for name := nameOf(c.Intent); ; {
		name.ID = repeatID(ref)
		next, err := g.find(ctx, name)
		if err != nil || next == nil || next.State != receipt.Succeeded {
			return ref
		}
		ref = next.Ref
	}
}

// A window is how long a success is replayed. Zero is for ever.
type window time.Duration

func (w *window) UnmarshalText(data []byte) error {
	written := strings.ToLower(strings.TrimSpace(string(data)))
	if written == "never" {
		return nil
	}
	d, err := time.ParseDuration(written)
	if *w = window(d); err != nil || d < time.Millisecond {
		return fmt.Errorf(`repeat_after must be a time such as "90s" or "24h", or "never", not %.40q`, data)
	}
	return nil
}

// window returns a call's repeat window. An id names its action for good, unless its own rule says otherwise.
func (r *rule) window(usual time.Duration) time.Duration {
	if r.RepeatAfter != nil {
		return time.Duration(*r.RepeatAfter)
	} else if r.Mode != Once || r.ID != "" {
		return 0
	}
	return usual
}
