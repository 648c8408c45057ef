package service

import (
	"errors"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/internal/engine/api"
	"github.com/counterfoil/counterfoil/internal/format/wire"
	"github.com/counterfoil/counterfoil/internal/service/token"
	"github.com/counterfoil/counterfoil/receipt"
)

// action returns an action that the caller may know of. Another agent's reads
// exactly as one that does not exist.
func (c *call) action(ref string) (receipt.Action, error) {
	a, err := c.server.Log.Action(c.ctx, ref)
	if errors.Is(err, chain.ErrNoAction) || err == nil && !c.sees(a.Intent.Agent) {
		return receipt.Action{}, api.Errorf("no_action", "no action has the action_ref %.64s", ref)
	}
	return c.view(a, err)
}

// view takes out of an action the other agents' refunds that it lists.
func (c *call) view(a receipt.Action, err error) (receipt.Action, error) {
	if c.Agent != "" && len(a.ReversedBy) > 0 {
		a.ReversedBy = slices.DeleteFunc(slices.Clone(a.ReversedBy), func(ref string) bool {
			refund, err := c.server.Log.Action(c.ctx, ref)
			return err != nil || !c.sees(refund.Intent.Agent)
		})
	}
	c.ref = a.Ref
	return a, err
}

// holds checks that a claim id is the caller's.
func (c *call) holds(claim string) error {
	claim = folded(claim)
	if known := c.server.owners.of(claim); c.Role != token.Agent || known != "" && c.sees(known) {
		return nil
	}
	ref, err := c.log().Claimed(c.ctx, claim)
	var a receipt.Action
	if err == nil {
		a, err = c.action(ref)
	}
	if err == nil {
		return c.leaveToGateway(&a.Intent)
	}
	if wire.Code(err) != "" {
		return api.Errorf("no_authorization", "no authorization has the claim id %.64s", claim)
	}
	return err
}

// folded returns hex digits as they are stored, however they were typed.
func folded(id string) string { return strings.ToLower(strings.TrimSpace(id)) }

// owners remembers whose the latest claims are, which saves most outcomes three
// reads. A claim's slot is its first three digits.
type owners [1 << 12]atomic.Pointer[owner]

type owner struct{ claim, agent string }

func (o *owners) slot(claim string) *atomic.Pointer[owner] {
	i, _ := strconv.ParseUint(claim[:min(3, len(claim))], 16, 12)
	return &o[i]
}

func (o *owners) add(claim, agent string) {
	o.slot(claim).Store(&owner{claim, agent})
}

func (o *owners) of(claim string) string {
	if known := o.slot(claim).Load(); known != nil && known.claim == claim {
		return known.agent
	}
	return ""
}
