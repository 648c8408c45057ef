package foreign

import (
	"slices"
	"strings"

	"github.com/counterfoil/counterfoil/internal/format/canon"
	"github.com/counterfoil/counterfoil/internal/format/jsonval"
	"github.com/counterfoil/counterfoil/internal/format/wire"
	"github.com/counterfoil/counterfoil/receipt"
)

var envelope = format{
	name: "action-ref", title: "action-ref envelope",
	marks: [][]string{{"action_ref", "preimage"}},
	start: func(f *file) checker { return &envelopes{f} },
}

// envelopeForm is what the members that describe an envelope may say. The
// specification and its vectors spell the same preimage_format in two ways.
var envelopeForm = []struct {
	name  string
	known []string
}{
	{"packet_version", []string{"1.0"}}, {"hash_algo", []string{"sha256"}}, {"preimage_format", []string{"jcs-rfc8785-v1", "jcs-rfc8785"}},
}

type envelopes struct{ *file }

func (c *envelopes) next(e jsonval.Object) error {
	others := e.Without("action_ref", "preimage")
	for _, member := range envelopeForm {
		name := member.name
		if got := e.Text(name); got == "" {
			return wire.Fault("malformed", "the envelope has no %s", name)
		} else if !slices.Contains(member.known, got) {
			return wire.Fault("unsupported", "the %s %.64q is not known; %s is", name, got, member.known[0])
		}
		others = others.Without(name)
	}
	if decision := e.Child("authorization_ref_preimage"); isObject(e.Get("authorization_ref_preimage")) {
		if canon.Sum(canonical(decision)) != e.Text("authorization_ref") || decision.Text("action_ref") != e.Text("action_ref") {
			return wire.Fault("bad_digest", "authorization_ref is not the digest of a decision about this action")
		}
		others = others.Without("authorization_ref", "authorization_ref_preimage")
	}
	c.noteUnsigned(others)
	var tuple receipt.Preimage
	if !canon.Exact(canonical(e.Child("preimage")), &tuple) {
		return wire.Fault("malformed", "the preimage must hold just the strings action_type, agent_id, scope and timestamp")
	}
	ref, err := tuple.Ref()
	if strings.HasPrefix(e.Text("action_ref"), "v2:") {
		ref = RefV2(canon.Append(nil, &tuple))
	}
	if err == nil && ref != e.Text("action_ref") {
		return wire.Fault("bad_digest", "action_ref is not the digest of the preimage, which is %s", ref)
	}
	return err
}

// RefV2 returns the action_ref of a canonical tuple in version 2 of action-ref.
func RefV2(tuple []byte) string {
	return "v2:" + canon.Sum(append([]byte("mycelium.action-ref:v2:"), tuple...))
}

func (c *envelopes) finish() ([]string, error) {
	return []string{"who made it, and whether the action was allowed or happened: an envelope is unsigned"}, nil
}
