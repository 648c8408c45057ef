package toolrule

import (
	"context"
	"fmt"
	"slices"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/internal/format/canon"
	"github.com/counterfoil/counterfoil/internal/format/jsonval"
	"github.com/counterfoil/counterfoil/receipt"
)

// A model may add an argument of which the schema says nothing. Most tools ignore it, and
// some do not, so a call that differs only in such extras could be a retry or a new action.
// Extras therefore do not name the action. They are kept as the claim's reason, and a call
// whose extras are not those of its action is refused, in place of the replay.

// maxExtras is how many bytes of arguments a reason quotes.
const maxExtras = 2000

// naming returns the arguments that name an action, before the rule chooses among them.
// It trusts a rule that lists its args.
func (r *rule) naming(sp *speller, args object) object {
	if r.Args != nil || r.countsExtras {
		return sp.shortest(args)
	}
	return sp.named(args)
}

// extras returns the reason for a claim with some arguments, or "" if none is an extra.
func (r *rule) extras(sp *speller, args object) string {
	all, _ := r.counted(sp.shortest(args)) // reading the call reports any error
	naming, _ := r.counted(r.naming(sp, args))
	text, _ := canon.Transform(jsonval.Encode(all))
	if other, _ := canon.Transform(jsonval.Encode(naming)); slices.Equal(text, other) {
		return ""
	} else if len(text) > maxExtras {
		text = []byte("sha256:" + canon.Sum(text))
	}
	return "called with arguments that the tool's schema lacks: " + string(text)
}

// checkExtras refuses the replay of an action that was done with other extras.
func (g *Guard) checkExtras(ctx context.Context, c *Call, ref string) error {
	if c.rule.Args != nil || c.rule.countsExtras || len(c.Tool.Input.Without("type")) == 0 {
		return nil
	}
	if same, err := g.hadExtras(ctx, c, ref); same || err != nil {
		return err
	}
	text := fmt.Sprintf("%s: the tool did not run now: this call differs from one that is already done (action %s) only in arguments "+
		"that the tool's schema does not have. If you were retrying, stop here.", chain.Conflict, ref)
	if c.repeatable() {
		text += fmt.Sprintf(" Only if you mean to do it once more, add the argument %q: %q.", RepeatArgument, g.lastRepeat(ctx, c, ref))
	} else {
		text += " If this is really another, ask a person."
	}
	return &Refusal{Status: chain.Conflict, Ref: ref, Text: text}
}

// hadExtras reports whether an action was last attempted with the call's own extras.
func (g *Guard) hadExtras(ctx context.Context, c *Call, ref string) (bool, error) {
	receipts, err := g.Log.Receipts(ctx, ref)
	if err != nil {
		return false, err
	}
	for _, r := range slices.Backward(receipts) {
		switch {
		case r.Attempt == 0:
			continue
		case r.ReasonDigest != "" && r.Context.Tool == c.Tool.Name:
			return r.ReasonDigest == canon.Sum([]byte(c.Intent.Reason)), nil
		case len(c.former) > 0 && r.Intent != nil && r.Intent.ArgsDigest == c.former[0].ArgsDigest:
			return true, nil // v0.1.0 named it by all its arguments, and they are these
		case c.adopted && r.Intent != nil:
			args, err := g.body(ctx, receipt.Action{Ref: ref}, r.Intent.ArgsDigest)
			return c.rule.extras(newSpeller(c.Tool.Input), args) == c.Intent.Reason, err
		}
		break
	}
	return c.Intent.Reason == "", nil
}
