package receipt

import (
	"cmp"
	"fmt"
	"math/bits"

	"github.com/counterfoil/counterfoil/internal/format/canon"
	"github.com/counterfoil/counterfoil/internal/format/syntax"
)

// Check applies the rules that need no other receipt: the members of its kind,
// their spelling, the digests and any endorsement. Its error is an [*Error].
func (r *Receipt) Check() error {
	shape, known := shapes[r.Kind]
	if r.Kind == "" {
		return &Error{"bad_receipt", "kind must not be empty"}
	}
	if r.V < 1 || r.V > newestVersion || !known || r.V == 1 && r.Kind == KindRerun {
		return &Error{"unsupported", fmt.Sprintf("a receipt of version %d and kind %.40q needs a newer Counterfoil", r.V, r.Kind)}
	}
	var c syntax.Checker
	if shape.checkMembers(r, &c); r.V != r.Version() {
		c.Failf("v must be %d: a receipt is of version 2 if and only if it uses something that version 1 lacks", r.Version())
	}
	if c.Err == nil {
		c.Hex("prev", r.Prev)
		c.NeedTime("time", r.Time)
		c.Text("actor", r.Actor)
		c.Hex("action_ref", r.Ref)
		c.Hex("reason_digest", r.ReasonDigest)
		c.Text("code", r.Code)
		c.Name("name", r.Name)
		c.Hex("key", r.Key)
		c.Hex("authorization", r.Claim)
	}
	if c.Err == nil && shape.check != nil {
		shape.check(r, &c)
	}
	switch {
	case c.Err != nil:
		return &Error{"bad_receipt", c.Err.Error()}
	case r.Preimage != nil:
		return cmp.Or(r.checkRef(), r.checkSignature())
	case r.Endorsement != nil:
		return r.checkEndorsement()
	}
	return r.checkSignature()
}

func (s shape) checkMembers(r *Receipt, c *syntax.Checker) {
	found := canon.Optional(r)
	if extra := found &^ (s.needs | s.may); extra != 0 {
		c.Failf("a receipt of kind %s cannot have %s", r.Kind, members[bits.TrailingZeros64(extra)])
	}
	if absent := s.needs &^ found; absent != 0 {
		c.Failf("a receipt of kind %s needs %s", r.Kind, members[bits.TrailingZeros64(absent)])
	}
}

func (r *Receipt) checkRef() error {
	ref, err := r.Preimage.Ref()
	switch {
	case err != nil:
		return &Error{"bad_digest", "preimage: " + err.Error()}
	case !r.Preimage.names(r.Intent):
		return &Error{"bad_digest", "the preimage does not follow from the intent"}
	case ref != r.Ref:
		return &Error{"bad_digest", "action_ref is not the digest of the preimage"}
	}
	return nil
}

// checkClaim covers the kinds that answer a claim.
func checkClaim(r *Receipt, c *syntax.Checker) {
	if r.Intent != nil {
		r.Intent.check(c)
	}
	r.Context.check(c)
	checkGrant(r, c)
	c.Time("expires", r.Expires)
	c.Hex("secret_digest", r.SecretDigest)
	c.Hex("blocked_by", r.BlockedBy)
	if r.Kind != KindRerun || r.Answer != "SKIP" {
		syntax.OneOf(c, "answer", r.Answer, "PENDING", "UNKNOWN", "CONFLICT", "DENIED")
	}
	if r.Kind == KindAuthorization && ((r.Answer == "") != (r.Code == "") || r.Answer == "" && (r.BlockedBy != "" || r.Limit != nil)) {
		c.Failf("in an authorization, answer and code go together, and blocked_by and limit only with them")
	}
	if r.Count > 1<<31-1 {
		c.Failf("count must be below 2^31")
	}
}

func checkOutcome(r *Receipt, c *syntax.Checker) {
	syntax.OneOf(c, "status", r.Status, Succeeded, Failed, Declined, Unknown)
	checkEffect(r, c)
}

func checkDispatch(r *Receipt, c *syntax.Checker) {
	c.Need("dispatch.id", r.Dispatch.ID)
	c.Need("dispatch.digest", r.Dispatch.Digest)
	c.Hex("dispatch.digest", r.Dispatch.Digest)
	c.Time("dispatch.expires", r.Dispatch.Expires)
}

func checkFollowUp(r *Receipt, c *syntax.Checker) {
	c.Text("order_id", r.OrderID)
	c.Text("delivery_id", r.DeliveryID)
	checkEffect(r, c)
}

func checkFinding(r *Receipt, c *syntax.Checker) {
	c.Hex("saw", r.Saw)
	checkEffect(r, c)
	if r.Lookup == nil {
		syntax.OneOf(c, "status", r.Status, Succeeded, Failed)
		if r.ReasonDigest == "" {
			c.Failf("an operator's finding needs a reason")
		}
		return
	}
	syntax.OneOf(c, "status", r.Status, Matched, Missing, Mismatched, Unknown)
	c.Need("lookup.provider", r.Lookup.Provider)
	c.NeedTime("lookup.started", r.Lookup.Started)
	c.Text("lookup.provider_status", r.Lookup.Status)
	if r.Lookup.WaitSeconds < 0 || r.Lookup.WaitSeconds > 1<<31-1 {
		c.Failf("lookup.wait_seconds must be from 0 to 2^31-1")
	}
}

func checkEffect(r *Receipt, c *syntax.Checker) {
	c.Text("provider_id", r.ProviderID)
	c.Hex("result_digest", r.ResultDigest)
	if r.ResultOmitted && r.ResultDigest == "" {
		c.Failf("result_omitted needs result_digest")
	}
	p := &r.Confirmed
	c.Amount("confirmed amount", p.Amount)
	c.Currency("confirmed currency", p.Currency)
	c.Text("confirmed payee", p.Payee)
	c.Amount("converted amount", p.ConvertedAmount)
	c.Currency("converted currency", p.ConvertedCurrency)
	c.Amount("fee", p.Fee)
	c.Time("confirmed time", p.Time)
	c.Text("payment_hash", p.PaymentHash)
}

func (in *Intent) check(c *syntax.Checker) {
	c.Need("agent_id", in.Agent)
	c.Need("action_type", in.Type)
	c.Need("scope", in.Scope)
	c.Text("id", in.ID)
	c.Hex("args_digest", in.ArgsDigest)
	c.Hex("reverses", in.Reverses)
	if p := in.Payment; p != nil {
		if p.Amount == "" || p.Currency == "" {
			c.Failf("a payment needs both amount and currency")
		}
		c.Amount("amount", p.Amount)
		c.Currency("currency", p.Currency)
		c.Text("provider", p.Provider)
		c.Text("payee", p.Payee)
		c.Text("payer", p.Payer)
	}
}

func (x *Context) check(c *syntax.Checker) {
	c.Text("task", x.Task)
	c.Text("step", x.Step)
	c.Text("event", x.Event)
	c.Hex("inputs_digest", x.InputsDigest)
	c.Text("tool", x.Tool)
	c.Text("tool_version", x.ToolVersion)
	c.Text("operation", x.Operation)
	c.Text("policy_id", x.Policy)
	c.Text("policy_version", x.PolicyVersion)
}
