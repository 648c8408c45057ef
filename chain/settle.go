package chain

import (
	"context"
	"log/slog"

	"github.com/counterfoil/counterfoil/internal/engine"
	"github.com/counterfoil/counterfoil/receipt"
)

// An Outcome is what came of an action.
type Outcome struct {
	// Status is [receipt.Succeeded], [receipt.Failed] (no request took effect),
	// [receipt.Declined] (a failure that the provider stored under the key) or
	// [receipt.Unknown]. A timeout is Unknown.
	Status receipt.Status
	// Result is what a retry will get. Past 16 MiB only its digest is kept; give
	// ResultDigest, the hex SHA-256 of the bytes, instead to keep only that.
	Result       []byte
	ResultDigest string
	// ProviderID is the provider's name for the effect. It confirms one action only.
	ProviderID string
	Confirmed  receipt.Confirmed
	// Code is a short cause, signed in clear. Reason is free text, kept beside the chain.
	Code, Reason string
	// Actor overrides [Options].Actor.
	Actor string
	// AgentSignature passes on one that the agent made elsewhere. To sign, set [Options].AgentKey.
	AgentSignature *receipt.AgentSignature
}

// Settle records the outcome of the attempt that a claim id names, and returns
// the action as it then stands. Settling twice alike is harmless. A late or
// contradicting outcome is recorded too, and may leave the action disputed.
func (l *Log) Settle(ctx context.Context, claim string, o Outcome) (receipt.Action, error) {
	return l.engine().Settle(ctx, claim, engine.Outcome(o))
}

// Resolve records an operator's finding: o.Status is [receipt.Succeeded] or
// [receipt.Failed], and o.Reason says how they know. Only an unknown or disputed
// action can be failed, which lets its retry proceed.
//
// The finding is about the action as the operator saw it, from [Log.Action] or
// [Log.List], and is refused if it has changed since.
//
// A success keeps the id and the amount that the provider last showed, unless o gives
// others. If that id confirms another action too, a warning goes to [slog.Default].
func (l *Log) Resolve(ctx context.Context, seen receipt.Action, o Outcome) (receipt.Action, error) {
	a, err := l.engine().Resolve(ctx, seen, engine.Outcome(o))
	if err == nil && o.Status == receipt.Succeeded {
		// The finding is recorded, whatever comes of this.
		if warning, _, _ := l.engine().SharedID(ctx, &a, a.ProviderID); warning != "" {
			slog.WarnContext(ctx, "counterfoil: the finding is recorded, but "+warning, "action_ref", a.Ref)
		}
	}
	return a, err
}

// Append signs a receipt that no other method writes, such as a mandate, a
// delivery or a cosignature, and returns it; or returns a zero receipt if the log
// already holds the same fact. The log fills in v, seq, prev and time, and applies the
// rules that the verifier will. Bodies are the result and the reason whose
// digests the draft holds. Receipts that answer a claim come only from [Log.Claim].
func (l *Log) Append(ctx context.Context, draft receipt.Receipt, bodies ...[]byte) (receipt.Receipt, error) {
	out, err := l.engine().Append(ctx, draft, bodies...)
	return out.Receipt, err
}
