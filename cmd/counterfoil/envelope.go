package main

import (
	"cmp"
	"fmt"

	"github.com/counterfoil/counterfoil/internal/format/canon"
	"github.com/counterfoil/counterfoil/receipt"
)

// An envelope is the action-ref ecosystem's record of an action. It is not signed.
type envelope struct {
	Version  string            `json:"packet_version"`
	Ref      string            `json:"action_ref"`
	Hash     string            `json:"hash_algo"`
	Format   string            `json:"preimage_format"`
	Preimage *receipt.Preimage `json:"preimage"`

	AuthorizationRef string    `json:"authorization_ref,omitzero"`
	Decision         *decision `json:"authorization_ref_preimage,omitzero"`
	PolicyVersion    string    `json:"policy_version,omitzero"`
}

// A decision is the object whose digest is the authorization_ref.
type decision struct {
	Ref    string `json:"action_ref"`
	Scope  string `json:"authorized_scope"`
	Millis int64  `json:"decision_ts"`
	Policy string `json:"policy_id"`
}

// envelopeOf describes the last authorization among an action's receipts. An
// action that was only presumed after a restore has none, and so no authorization_ref.
func envelopeOf(receipts []receipt.Receipt) envelope {
	e := envelope{Version: "1.0", Hash: "sha256", Format: "jcs-rfc8785-v1", Ref: receipts[0].Ref, Preimage: receipts[0].Preimage}
	for _, r := range receipts {
		if r.Kind != receipt.KindAuthorization {
			continue
		}
		policy := "counterfoil"
		if g := r.Grant; g != nil {
			policy = fmt.Sprintf("mandate:%s@%d", g.Mandate, g.Version)
		}
		e.Decision = &decision{r.Ref, r.Preimage.Scope, r.Time.UnixMilli(), cmp.Or(r.Context.Policy, policy)}
		e.AuthorizationRef, e.PolicyVersion = canon.Digest(e.Decision), r.Context.PolicyVersion
	}
	return e
}
