package rules

import (
	"slices"

	"github.com/counterfoil/counterfoil/internal/format/sig"
	"github.com/counterfoil/counterfoil/internal/format/wire"
	"github.com/counterfoil/counterfoil/receipt"
)

// trusted reports whether a key has a role: "owner", "cosigner" or, for one that
// has ever signed the log, "log".
func (s *State) trusted(role, key string) bool {
	trusted, _ := get[bool](s, trusts.byText(role, key))
	return trusted
}

func (s *State) control(e *wire.Entry) error {
	switch r := &e.Receipt; r.Control {
	case "revoke":
		m, found := get[mandate](s, mandates.byText(r.Target))
		if !found {
			return noMandate(r.Target)
		}
		if r.ByAgent != "" && r.ByAgent != m.ByAgent {
			return wire.Fault("bad_mandate", "an agent can revoke only a mandate that it issued")
		}
		m.Revoked = true
		put(s, mandates.byText(r.Target), m)
	case "release":
		s.changeAgent(r.Target, func(a *agent) {
			a.BoundPayments, a.BoundAll, a.Record.Signs = false, false, len(a.Record.Keys) > 0
		})
		s.releaseFromTeam(r.Target)
	case "freeze", "unfreeze":
		s.changeAgent(r.Target, func(a *agent) { a.Record.Frozen = r.Control == "freeze" })
	case "trust", "distrust":
		if r.Agent != "" {
			return s.trustAgentKey(r)
		}
		put(s, trusts.byText(r.Role, r.Target), r.Control == "trust")
	case "require", "waive":
		s.Head.Required = r.Control == "require"
	case "seal":
		s.Head.Sealed = true
	case "lift":
		if s.Head.Hold == nil {
			return repeated(r)
		}
		s.Head.Hold = nil
	}
	return nil
}

// maxAgentKeys bounds the keys that one agent has at a time.
const maxAgentKeys = 64

// trustAgentKey adds or withdraws a key. An agent whose last key is withdrawn can do
// nothing, and is not free to act unsigned: the key may have been stolen with its token.
func (s *State) trustAgentKey(r *receipt.Receipt) error {
	keys, trust := s.agent(r.Agent).Record.Keys, r.Control == "trust"
	switch {
	case slices.Contains(keys, r.Target) == trust:
		return repeated(r)
	case trust && len(keys) >= maxAgentKeys:
		return wire.Fault("too_large", "an agent can have %d keys at a time; withdraw one", maxAgentKeys)
	}
	if keys = without(keys, r.Target); trust {
		keys = append(keys, r.Target)
	}
	s.changeAgent(r.Agent, func(a *agent) { a.Record.Signs, a.Record.Keys = true, keys })
	return nil
}

// rotate hands the log to the key that endorsed the receipt. No key comes back:
// one may have been retired because it was stolen.
func (s *State) rotate(e *wire.Entry) error {
	r := &e.Receipt
	if r.Key == s.Head.Key {
		return repeated(r)
	}
	if s.trusted("log", r.Key) {
		return wire.Fault("retired_key", "the key %s was retired, and cannot sign again", r.Key)
	}
	s.Head.Handovers = append(s.Head.Handovers, r.Seq)
	return s.adopt(r.Key)
}

func (s *State) adopt(key string) error {
	if err := sig.CheckKey(PublicKey(key)); err != nil {
		return wire.Fault("bad_genesis", "the log's key is not usable: %v", err)
	}
	s.Head.Key = key
	put(s, trusts.byText("log", key), true)
	return nil
}
