package toolrule

import (
	"cmp"
	"context"
	"slices"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/internal/rules"
	"github.com/counterfoil/counterfoil/receipt"
)

// During an upgrade, a call that we have run can be retried through a proxy of v0.1.0, which
// names it by its arguments as written. So a claim records that name too, and a service
// refuses the old proxy an action that the log has under a newer name.

func formerStep(name receipt.Intent) string { return rules.FormerStep + name.Fingerprint() }

// noteFormer puts the call's former name in its step, unless the caller has a step of its own
// or has signed its context. An old proxy cannot claim for an agent that signs.
func (c *Call) noteFormer() {
	if c.Intent.AgentSignature == nil && len(c.former) > 0 && !sameName(c.former[0], nameOf(c.Intent)) {
		c.Intent.Context.Step = cmp.Or(c.Intent.Context.Step, formerStep(c.former[0]))
	}
}

// Renamed returns the action that the log has under a newer name for a claim by a proxy
// of v0.1.0, or "". It looks among the agent's latest actions, and passes over failed ones.
func Renamed(ctx context.Context, log *chain.Log, in chain.Intent) (string, error) {
	if in.Args != nil {
		in.ArgsDigest, _ = receipt.Digest(in.Args) // the claim reports arguments that have none
	}
	g, name := &Guard{Log: log}, nameOf(in)
	if own, err := g.find(ctx, name); err != nil || own != nil && own.State != receipt.Failed {
		return "", err
	}
	types, step := []string{in.Type}, formerStep(name)
	if in.Type == toolWrite {
		types = append(types, toolRefund) // a refund now has one type, by whichever tool
	}
	for _, actionType := range types {
		latest, err := g.latest(ctx, in.Agent, actionType)
		if err != nil {
			return "", err
		}
		for _, a := range latest {
			receipts, err := log.Receipts(ctx, a.Ref)
			if err != nil || a.State != receipt.Failed && slices.ContainsFunc(receipts, func(r receipt.Receipt) bool { return r.Context.Step == step }) {
				return a.Ref, err
			}
		}
	}
	return "", nil
}
