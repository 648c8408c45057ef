package api

import (
	"encoding/json"
	"math"
	"time"

	"github.com/counterfoil/counterfoil/receipt"
)

// An Intent converts to and from a chain.Intent, so a field that is added there
// does not compile until it travels too.
type Intent struct {
	Agent, Type, Scope, ID     string
	Args                       any
	ArgsDigest                 string
	Payment                    *receipt.Payment
	Reverses                   string
	Context                    receipt.Context
	Reason, Mandate, Admission string
	Wait, Lease                time.Duration
	Tagged                     bool
	Timestamp, Secret, Actor   string
	RepeatAfter                time.Duration
	AgentSignature             *receipt.AgentSignature
}

// A Claim is an Intent as JSON.
type Claim struct {
	Agent          string                  `json:"agent_id"`
	Type           string                  `json:"action_type"`
	Scope          string                  `json:"scope"`
	ID             *string                 `json:"id,omitzero"`
	Args           json.RawMessage         `json:"args,omitzero"`
	ArgsDigest     string                  `json:"args_digest,omitzero"`
	Payment        *receipt.Payment        `json:"payment,omitzero"`
	Reverses       string                  `json:"reverses,omitzero"`
	Context        receipt.Context         `json:"context,omitzero"`
	Reason         string                  `json:"reason,omitzero"`
	Mandate        string                  `json:"mandate_id,omitzero"`
	Admission      string                  `json:"admission,omitzero"`
	WaitMS         int64                   `json:"wait_ms,omitzero"`
	LeaseMS        *int64                  `json:"lease_ms,omitzero"`
	Tagged         bool                    `json:"tagged,omitzero"`
	Timestamp      string                  `json:"timestamp,omitzero"`
	Secret         string                  `json:"secret,omitzero"`
	Actor          string                  `json:"actor,omitzero"`
	RepeatAfterMS  int64                   `json:"repeat_after_ms,omitzero"`
	AgentSignature *receipt.AgentSignature `json:"agent_signature,omitzero"`
}

// Claim returns the message for an intent that has been checked. args is the JSON of
// its arguments as they were given: their canonical form can spell 1e20 as an integer,
// which would then be refused.
func (in *Intent) Claim(args json.RawMessage) Claim {
	c := Claim{Agent: in.Agent, Type: in.Type, Scope: in.Scope, Args: args, ArgsDigest: in.ArgsDigest, Payment: in.Payment,
		Reverses: in.Reverses, Context: in.Context, Reason: in.Reason, Mandate: in.Mandate, Admission: in.Admission,
		Tagged: in.Tagged, Timestamp: in.Timestamp, Secret: in.Secret, Actor: in.Actor, RepeatAfterMS: in.RepeatAfter.Milliseconds(), AgentSignature: in.AgentSignature}
	if in.ID != "" {
		c.ID = &in.ID
	}
	if in.Lease != 0 {
		c.LeaseMS = new(in.Lease.Milliseconds())
	}
	return c
}

// Intent returns what a message asks for.
func (c *Claim) Intent() (Intent, error) {
	in := Intent{Agent: c.Agent, Type: c.Type, Scope: c.Scope, ArgsDigest: c.ArgsDigest, Payment: c.Payment,
		Reverses: c.Reverses, Context: c.Context, Reason: c.Reason, Mandate: c.Mandate, Admission: c.Admission,
		Tagged: c.Tagged, Timestamp: c.Timestamp, Secret: c.Secret, Actor: c.Actor, Wait: min(duration(c.WaitMS), MaxWait),
		RepeatAfter: duration(c.RepeatAfterMS), AgentSignature: c.AgentSignature}
	if c.Args != nil {
		in.Args = c.Args
	}
	if c.ID != nil {
		if in.ID = *c.ID; in.ID == "" {
			return in, BadRequest("at $.id: must not be empty; leave it out if the action has no id")
		}
	}
	if c.LeaseMS != nil {
		if in.Lease = duration(*c.LeaseMS); in.Lease == 0 {
			return in, BadRequest("at $.lease_ms: must be above zero")
		}
	}
	return in, nil
}

func duration(ms int64) time.Duration {
	return time.Duration(min(ms, math.MaxInt64/int64(time.Millisecond))) * time.Millisecond
}
