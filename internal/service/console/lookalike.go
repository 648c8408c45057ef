package console

import (
	"cmp"
	"slices"
	"time"

	"github.com/counterfoil/counterfoil/internal/audit/timeline"
	"github.com/counterfoil/counterfoil/internal/text"
	"github.com/counterfoil/counterfoil/receipt"
)

// A claim is what an agent said when it asked for something.
type claim struct {
	intent    *receipt.Intent
	time      time.Time
	amount    string
	context   receipt.Context
	reason    string
	arguments body
}

// claimOf reads a request or an attempt, whose bodies are kept under owner.
func (v *visit) claimOf(r *receipt.Receipt, owner string) (*claim, error) {
	asked := timeline.Asked(&receipt.Request{Intent: *r.Intent, Grant: *cmp.Or(r.Grant, new(receipt.Grant))})
	c := &claim{intent: r.Intent, time: r.Time, amount: text.Safe(asked), context: r.Context}
	reason, err := v.log.Body(v.ctx, owner, r.ReasonDigest)
	if c.reason = string(reason); err == nil {
		c.arguments, err = v.body(owner, r.Intent.ArgsDigest)
	}
	return c, err
}

// A comparison sets a payment that waits beside the one that it looks like.
type comparison struct {
	Other     receipt.Action
	Rows      []compared
	Arguments [2]body
}

type compared struct{ Name, This, Other string }

func (v *visit) compareWith(ref string, this *claim) (*comparison, error) {
	a, err := v.log.Action(v.ctx, ref)
	if err != nil {
		return nil, err
	}
	first, err := v.engine().Entry(v.ctx, a.Seq)
	if err != nil {
		return nil, err
	}
	other, err := v.claimOf(&first.Receipt, a.Ref)
	if err != nil {
		return nil, err
	}
	payee := func(c *claim) string { return cmp.Or(c.intent.Payment, &receipt.Payment{}).Payee }
	rows := []compared{
		{"Amount", this.amount, paid(&a)},
		{"Payee", payee(this), payee(other)},
		{"Scope", this.intent.Scope, other.intent.Scope},
		{"ID", this.intent.ID, other.intent.ID},
		{"Agent", this.intent.Agent, other.intent.Agent},
		{"Type", this.intent.Type, other.intent.Type},
		{"Task", this.context.Task, a.Task},
		{"Its reason", this.reason, other.reason},
		{"Claimed", clock(this.time), clock(other.time)},
	}
	rows = slices.DeleteFunc(rows, func(r compared) bool { return r.This+r.Other == "" })
	return &comparison{a, rows, [2]body{this.arguments, other.arguments}}, nil
}
