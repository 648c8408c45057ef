package receipt

import (
	"crypto"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"

	"github.com/counterfoil/counterfoil/internal/format/canon"
	"github.com/counterfoil/counterfoil/internal/format/sig"
)

// An AgentSignature is an agent's own signature on a claim or an outcome. The log signs
// the receipt around it, so neither of the two can disown the action or invent one.
type AgentSignature struct {
	Key string `json:"key"` // an Ed25519 public key, in hex
	Sig string `json:"sig"` // in standard base64
	Log string `json:"log"` // the log's first name
	// Named says that the claim named the mandate in the receipt's grant.
	Named bool `json:"named,omitzero"`
}

// Sign signs the draft of an authorization or an outcome as its agent, for the log with
// the given first name. For an authorization the signature covers the intent, the context,
// the attempt and the mandate if the draft's grant names one; for an outcome, the claim id
// and what is reported. So it is of no use for another attempt, action or log.
func (r *Receipt) Sign(logName string, key crypto.Signer) error {
	signer, err := sig.NewSigner(key)
	if err != nil {
		return err
	}
	made := &AgentSignature{Key: hex.EncodeToString(signer.Public()), Log: logName, Named: r.Grant != nil}
	signature, err := signer.Sign(r.agentStatement(made))
	if err == nil {
		made.Sig, r.AgentSignature = base64.StdEncoding.EncodeToString(signature), made
	}
	return err
}

// agentStatement returns what an agent signs.
func (r *Receipt) agentStatement(s *AgentSignature) []byte {
	said := struct {
		Log          string    `json:"log"`
		Intent       *Intent   `json:"intent,omitzero"`
		Context      Context   `json:"context,omitzero"`
		Mandate      string    `json:"mandate_id,omitzero"`
		Attempt      int       `json:"attempt,omitzero"`
		Claim        string    `json:"authorization,omitzero"`
		Status       Status    `json:"status,omitzero"`
		ProviderID   string    `json:"provider_id,omitzero"`
		Confirmed    Confirmed `json:"confirmed,omitzero"`
		ResultDigest string    `json:"result_digest,omitzero"`
		Code         string    `json:"code,omitzero"`
	}{Log: s.Log}
	if r.Kind == KindOutcome {
		said.Claim, said.Status, said.ProviderID, said.Confirmed = r.Claim, r.Status, r.ProviderID, r.Confirmed
		said.ResultDigest, said.Code = r.ResultDigest, r.Code
	} else if said.Intent, said.Context, said.Attempt = r.Intent, r.Context, r.Attempt; s.Named && r.Grant != nil {
		said.Mandate = r.Grant.Mandate
	}
	sum := sha256.Sum256(canon.Append(make([]byte, 0, 512), &said))
	return append([]byte("counterfoil agent v1\n"), sum[:]...)
}

func (r *Receipt) checkSignature() error {
	s := r.AgentSignature
	if s == nil || (!s.Named || r.Grant != nil) && signedBy(s.Key, s.Sig, r.agentStatement(s)) {
		return nil
	}
	return &Error{"bad_agent_signature", "the agent's signature is not a good one over this " + string(r.Kind)}
}
