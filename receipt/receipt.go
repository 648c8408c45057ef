// Package receipt defines what a Counterfoil log signs: intents, their digests,
// and the receipts that carry them. docs/spec/format.md is the specification.
//
// Signed members are permanent and in clear, so they hold ids and digests.
// Arguments, results and free text are bodies, which live beside the chain.
package receipt

import (
	"cmp"
	"time"

	"github.com/counterfoil/counterfoil/internal/format/canon"
)

// A Status is the state of an action, or what an outcome or a finding reports.
type Status string

// An action is Pending, Succeeded, Failed, Unknown or Disputed. An outcome
// reports Succeeded, Failed, Declined or Unknown. An operator finds Succeeded or
// Failed; a look at the provider's record finds Matched, Missing, Mismatched or
// Unknown. A request is Pending, Approved or Rejected.
const (
	Pending    Status = "pending"    // authorized, and the lease still runs
	Succeeded  Status = "succeeded"  // it took effect
	Failed     Status = "failed"     // no request took effect
	Declined   Status = "declined"   // failed, and the provider stored that under the key
	Unknown    Status = "unknown"    // it may or may not have taken effect
	Disputed   Status = "disputed"   // the evidence conflicts; only an operator ends it
	Matched    Status = "matched"    // the provider holds the payment as intended
	Missing    Status = "missing"    // the provider holds none, and none can still arrive
	Mismatched Status = "mismatched" // the provider holds something else
	Approved   Status = "approved"   // an approver allows it
	Rejected   Status = "rejected"   // an approver forbids it
)

// A Receipt is one signed link of the chain. Its kind decides which of the
// optional members it may have.
type Receipt struct {
	V     int       `json:"v"`
	Kind  Kind      `json:"kind"`
	Seq   int64     `json:"seq"`
	Prev  string    `json:"prev"`
	Time  time.Time `json:"time"`
	Actor string    `json:"actor,omitzero"`      // who asked for it
	Ref   string    `json:"action_ref,omitzero"` // the action that it is about
	// ReasonDigest names the free text that explains the receipt.
	ReasonDigest string `json:"reason_digest,omitzero"`

	// Genesis and rotation. Name is the log's, also in an endorsed receipt.
	Name string `json:"name,omitzero"`
	Key  string `json:"key,omitzero"` // an Ed25519 public key, in hex

	Endorsement *Endorsement `json:"endorsement,omitzero" canon:"closed"`

	// Authorization, presumption and request.
	Attempt        int       `json:"attempt,omitzero"`
	Expires        time.Time `json:"expires,omitzero"`
	Intent         *Intent   `json:"intent,omitzero" canon:"closed"`
	Preimage       *Preimage `json:"preimage,omitzero" canon:"closed"`
	IdempotencyKey string    `json:"idempotency_key,omitzero"`
	Context        Context   `json:"context,omitzero"`
	// Tagged promises that the provider's record will carry the action_ref.
	Tagged bool `json:"tagged,omitzero"`
	// SecretDigest lets the same call ask again for an answer that was lost. In a
	// mandate it is that of the token of the sub-agent that the mandate starts.
	SecretDigest string `json:"secret_digest,omitzero"`
	Grant        *Grant `json:"grant,omitzero" canon:"closed"`
	// Admission is the verdict of a mandate's issuer, as a compact JWS.
	Admission string `json:"admission,omitzero"`

	// Outcome and finding.
	Claim        string    `json:"authorization,omitzero"` // the hash of the authorization
	Status       Status    `json:"status,omitzero"`
	ProviderID   string    `json:"provider_id,omitzero"`
	Confirmed    Confirmed `json:"confirmed,omitzero"`
	ResultDigest string    `json:"result_digest,omitzero"`
	// ResultOmitted says that the log kept the result's digest but not its body.
	ResultOmitted bool `json:"result_omitted,omitzero"`
	// Saw is the Revision of the action on which a finding was made.
	Saw    string  `json:"saw,omitzero"`
	Lookup *Lookup `json:"lookup,omitzero"`
	// Code is a short cause, for programs.
	Code string `json:"code,omitzero"`

	// Replay and refusal. In a trial log, an authorization or a rerun has the Answer
	// that a real log would have given. In a request, BlockedBy is what it looks like.
	Answer    string `json:"answer,omitzero"`
	BlockedBy string `json:"blocked_by,omitzero"`
	Count     int64  `json:"count,omitzero"`
	Limit     *Limit `json:"limit,omitzero"`

	// Delivery and clearing.
	OrderID    string `json:"order_id,omitzero"`
	DeliveryID string `json:"delivery_id,omitzero"`

	// Cosignature: the hash of an outcome or a finding, and "counterparty" or "reviewer".
	Outcome string `json:"outcome,omitzero"`
	Role    string `json:"role,omitzero"`

	// Control is "revoke" (a mandate); "release", "freeze" or "unfreeze" (an agent);
	// "trust" or "distrust" (a key, in the Role "owner", "cosigner" or "agent"); or "require",
	// "waive", "seal" or "lift". Target is what it applies to. In an approval the
	// target is a fingerprint, and Request is the hash of the request.
	Control string `json:"control,omitzero"`
	Target  string `json:"target,omitzero"`
	Request string `json:"request,omitzero"`

	Dispatch *Dispatch `json:"dispatch,omitzero"`
	Mandate  *Mandate  `json:"mandate,omitzero" canon:"closed"`
	Anchor   *Anchor   `json:"anchor,omitzero"`
	// Lost, in a restore, is a checkpoint that the log can no longer extend.
	Lost string `json:"lost,omitzero"`

	// AgentSignature is the agent's own, on an authorization or an outcome.
	AgentSignature *AgentSignature `json:"agent_signature,omitzero" canon:"closed" since:"2"`
	// Agent, in a control that trusts or distrusts a key in the Role "agent", is whose key it is.
	Agent string `json:"agent_id,omitzero" since:"2"`
	// ByAgent is the agent that issued or revoked a mandate, where that was not an operator.
	ByAgent string `json:"by_agent,omitzero" since:"2"`
	// Watch, in a genesis, makes a trial log, which enforces nothing.
	Watch bool `json:"watch,omitzero" since:"2"`
}

const newestVersion = 2

// Version returns the v that a receipt must have: 2 if it uses anything that version 1
// lacks, and else 1. So a log that uses nothing new can be read by any verifier.
func (r *Receipt) Version() int {
	m, g := r.Mandate, r.Grant
	switch {
	case r.AgentSignature != nil, r.Agent != "", r.ByAgent != "", r.Watch, r.Kind == KindRerun,
		g != nil && (g.Ancestors != nil || g.OtherApprovals != nil),
		r.Kind == KindAuthorization && r.Answer != "",
		r.Kind == KindRequest && r.BlockedBy != "",
		m != nil && (m.Parent != "" || m.MayDelegate || m.Delegates != nil || m.Approvals != 0),
		m != nil && (m.HoldSimilarMS != 0 || m.SimilarMargin != "" || m.SimilarBy != nil):
		return 2
	}
	return 1
}

// MarshalJSON returns the RFC 8785 form.
func (r Receipt) MarshalJSON() ([]byte, error) { return canon.Append(nil, &r), nil }

// UnmarshalJSON reads a receipt by the strict rules of an export. It checks no signature.
func (r *Receipt) UnmarshalJSON(data []byte) error {
	canonical, err := canon.Transform(data)
	if err != nil {
		return err
	}
	var versioned struct {
		V int `json:"v"`
	}
	_ = canon.Decode(canonical, &versioned) // decoding the whole finds the same fault
	*r = Receipt{}
	return canon.DecodeVersion(canonical, r, cmp.Or(versioned.V, newestVersion))
}

// Context says what led to a claim. It is signed, but it is no part of the
// action's identity, because it changes from one retry to the next.
type Context struct {
	Task         string `json:"task,omitzero"` // the run or job; it also widens the pause
	Step         string `json:"step,omitzero"`
	Event        string `json:"event,omitzero"`         // the message or tool call that set it off
	InputsDigest string `json:"inputs_digest,omitzero"` // the Digest of what the agent had read

	Tool        string `json:"tool,omitzero"`
	ToolVersion string `json:"tool_version,omitzero"`
	Operation   string `json:"operation,omitzero"`

	// The caller's own policy, which allowed the action.
	Policy        string `json:"policy_id,omitzero"`
	PolicyVersion string `json:"policy_version,omitzero"`
}

// Confirmed is what the provider reported, kept apart from what was intended.
type Confirmed struct {
	Amount   string `json:"amount,omitzero"`
	Currency string `json:"currency,omitzero"`
	Payee    string `json:"payee,omitzero"`
	// ConvertedAmount and ConvertedCurrency give the amount after an exchange.
	ConvertedAmount   string `json:"converted_amount,omitzero"`
	ConvertedCurrency string `json:"converted_currency,omitzero"`
	// Fee is in ConvertedCurrency if there is one, else in the payment's currency.
	Fee  string    `json:"fee,omitzero"`
	Time time.Time `json:"time,omitzero"`
	// PaymentHash is the transaction that carried a payment on a blockchain.
	PaymentHash string `json:"payment_hash,omitzero"`
}

// A Dispatch is a signed payment, recorded before it is sent. Whoever holds it can
// settle it until it expires, so a retry sends the same one and signs no other.
type Dispatch struct {
	ID      string    `json:"id"`               // by which the provider will know it, such as a nonce
	Digest  string    `json:"digest"`           // of the body that holds it
	Expires time.Time `json:"expires,omitzero"` // absent if it cannot outlast the attempt
}

// A Lookup describes one look at a provider's record.
type Lookup struct {
	Provider string    `json:"provider"`
	Started  time.Time `json:"started"`
	// WaitSeconds is the provider's flight time plus its lookup lag: how long
	// after the lease a payment could still appear.
	WaitSeconds int64  `json:"wait_seconds,omitzero"`
	Status      string `json:"provider_status,omitzero"` // in the provider's own word
}

// An Error says why a receipt or an export is not acceptable.
type Error struct {
	Code  string // stable, for programs; docs/spec/format.md lists the codes
	Cause string // in plain words
}

// Error returns the cause.
func (e *Error) Error() string { return e.Cause }

// Is reports whether target is an Error with the same code.
func (e *Error) Is(target error) bool {
	other, ok := target.(*Error)
	return ok && other.Code == e.Code
}
