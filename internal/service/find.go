package service

import (
	"errors"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/internal/engine/api"
	"github.com/counterfoil/counterfoil/receipt"
)

// find answers with the action that a claim would name, or null, and claims nothing.
func (c *call) find() error {
	var sent api.Claim
	if err := c.read(&sent); err != nil {
		return err
	}
	in, err := sent.Intent()
	if err != nil {
		return err
	}
	if in.Agent, err = c.as(in.Agent); err != nil {
		return err
	}
	var out struct {
		Action *receipt.Action `json:"action"`
		Trial  bool            `json:"trial,omitzero"`
	}
	out.Trial = c.trial()
	ref, err := c.log().FindClaimed(c.ctx, in)
	if errors.Is(err, chain.ErrNoAction) { // it reverses nothing, and so was never claimed
		err = nil
	} else if ref != "" {
		out.Action = new(receipt.Action)
		*out.Action, err = c.action(ref)
	}
	return c.ok(&out, err)
}
