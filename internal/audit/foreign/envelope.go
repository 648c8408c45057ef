package foreign

import (
	"github.com/counterfoil/counterfoil/internal/format/canon"
	"github.com/counterfoil/counterfoil/internal/format/jsonval"
	"github.com/counterfoil/counterfoil/internal/format/wire"
	"github.com/counterfoil/counterfoil/receipt"
)

var envelope = format{
	name: "action-ref", title: "action-ref envelope",
	marks: [][]string{{"action_ref", "preimage"}},
	start: func(*file) checker { return new(envelopes) },
}

// envelopeForm is what the members that describe an envelope must say.
var envelopeForm = [][2]string{{"packet_version", "1.0"}, {"hash_algo", "sha256"}, {"preimage_format", "jcs-rfc8785-v1"}}

type envelopes struct{ unsigned loose }

func (c *envelopes) next(e jsonval.Object) error {
	others := e.Without("action_ref", "preimage")
	for _, member := range envelopeForm {
		name, want := member[0], member[1]
		if got := e.Text(name); got == "" {
			return wire.Fault("malformed", "the envelope has no %s", name)
		} else if got != want {
			return wire.Fault("unsupported", "the %s %.64q is not known; %s is", name, got, want)
		}
		others = others.Without(name)
	}
	if decision := e.Child("authorization_ref_preimage"); isObject(e.Get("authorization_ref_preimage")) {
		if canon.Sum(canonical(decision)) != e.Text("authorization_ref") || decision.Text("action_ref") != e.Text("action_ref") {
			return wire.Fault("bad_digest", "authorization_ref is not the digest of a decision about this action")
		}
		others = others.Without("authorization_ref", "authorization_ref_preimage")
	}
	c.unsigned.add(others)
	var tuple receipt.Preimage
	if !canon.Exact(canonical(e.Child("preimage")), &tuple) {
		return wire.Fault("malformed", "the preimage must hold just the strings action_type, agent_id, scope and timestamp")
	}
	ref, err := tuple.Ref()
	if err == nil && ref != e.Text("action_ref") {
		return wire.Fault("bad_digest", "action_ref is not the digest of the preimage, which is %s", ref)
	}
	return err
}

func (c *envelopes) finish() ([]string, error) {
	return append([]string{"who made it, and whether the action was allowed or happened: an envelope is unsigned"}, c.unsigned.gaps()...), nil
}
