package receipt

import "time"

// An Account is a mandate and what has been drawn on it. Spent, Held and Left add
// up to the budget. Left is below zero only if late evidence showed that more was
// paid than was authorized.
type Account struct {
	Mandate Mandate `json:"mandate"`
	Seq     int64   `json:"seq"`            // of the current version
	Owner   string  `json:"owner,omitzero"` // the key that endorsed it, if any
	Revoked bool    `json:"revoked,omitzero"`

	Budget string `json:"budget,omitzero"` // the mandate's, or that of the tier earned
	Spent  string `json:"spent"`
	Held   string `json:"held"`
	Left   string `json:"left,omitzero"` // absent without a budget
	Uses   int64  `json:"uses"`          // actions that have not failed
	Open   int64  `json:"open"`
	// What has been drawn in the current period.
	PeriodUsed string `json:"period_used,omitzero"`
	PeriodUses int64  `json:"period_uses,omitzero"`

	// ByAgent is the agent that issued the current version, if no operator did.
	ByAgent string `json:"by_agent,omitzero"`
	// EndedBy is the nearest ancestor that is revoked or has expired.
	EndedBy string `json:"ended_by,omitzero"`
}

// A Request is a claim that needs approval.
type Request struct {
	ID          string    `json:"request"` // the hash of its receipt
	Fingerprint string    `json:"fingerprint"`
	Seq         int64     `json:"seq"`
	Time        time.Time `json:"time"`
	Intent      Intent    `json:"intent"`
	Grant       Grant     `json:"grant"`
	State       Status    `json:"state"` // Pending, Approved or Rejected

	// The decision: its hash, the key that signed it, and when it runs out.
	Approval string    `json:"approval,omitzero"`
	Approver string    `json:"approver,omitzero"`
	Expires  time.Time `json:"expires,omitzero"`
	// ApprovalSeq is the seq of the decision's receipt.
	ApprovalSeq int64 `json:"approval_seq,omitzero"`

	// BlockedBy is the action_ref of the payment that this one looks like, if that is why it waits.
	BlockedBy string `json:"blocked_by,omitzero"`
	// Quorum is nil where one approval under the grant's own mandate is all that is needed.
	Quorum *Quorum `json:"quorum,omitzero"`
}

// A Quorum is the progress of a request that needs several approvals, or an ancestor's.
type Quorum struct {
	// Mandates are those whose approvers must agree.
	Mandates []string `json:"mandates"`
	// Missing is how many more approvals it needs at least, as of the last decision.
	Missing   int        `json:"missing"`
	Approvals []Approval `json:"approvals,omitzero"` // oldest first
}

// An Approval is one approver's consent to a request.
type Approval struct {
	ID       string    `json:"approval"` // the hash of its receipt
	Approver string    `json:"approver"`
	Expires  time.Time `json:"expires"`
}

// A TrackRecord sums up an agent, from the chain alone.
type TrackRecord struct {
	Agent string `json:"agent_id"`
	// Score, from 0 to 99, is the lowest of its scores by currency.
	Score     int     `json:"score"`
	Actions   int64   `json:"actions"`
	Succeeded int64   `json:"succeeded"`
	Failed    int64   `json:"failed"`
	Disputes  int64   `json:"disputes"` // actions that were ever disputed
	Replays   int64   `json:"replays"`
	Frozen    bool    `json:"frozen,omitzero"`
	Totals    []Total `json:"totals,omitzero"`
	// Signs says that its claims and outcomes must be signed, by one of Keys.
	Signs bool     `json:"signs,omitzero"`
	Keys  []string `json:"keys,omitzero"`
	// StartedBy is the agent that started this one, by giving it its first mandate.
	StartedBy string `json:"started_by,omitzero"`
}

// A Total adds up payments in one currency.
type Total struct {
	Currency string `json:"currency"`
	Spent    string `json:"spent"`
	// Prevented is the value of the duplicates that were answered with a replay.
	Prevented string `json:"prevented"`
	// Vouched is the part of Spent that a provider's record or a trusted cosigner
	// confirms. Disputed is all that was ever disputed. Scale is the largest single
	// amount that the agent was granted. docs/spec/lifecycle.md derives Score from the three.
	Vouched  string `json:"vouched"`
	Disputed string `json:"disputed"`
	Scale    string `json:"scale"`
	Score    int    `json:"score"`
}
