package engine

import (
	"context"
	"fmt"
	"slices"

	"github.com/counterfoil/counterfoil/internal/format/canon"
	"github.com/counterfoil/counterfoil/internal/format/wire"
	"github.com/counterfoil/counterfoil/internal/rules"
	"github.com/counterfoil/counterfoil/internal/store"
	"github.com/counterfoil/counterfoil/receipt"
)

// Body returns what is kept under an owner (see bodyOwner) and a digest, or nil.
func (l *Log) Body(ctx context.Context, ref, digest string) ([]byte, error) {
	ref, err := hexID("an action_ref", ref)
	if err != nil || digest == "" {
		return nil, err
	}
	if digest, err = hexID("a digest", digest); err != nil {
		return nil, err
	}
	return readBody(ctx, l.backend, ref, digest)
}

func readBody(ctx context.Context, from source, ref, digest string) ([]byte, error) {
	data, err := from.Body(ctx, ref, digest)
	if err == nil && data != nil && canon.Sum(data) != digest {
		return nil, fmt.Errorf("%w: a body of action %s does not match its digest", store.ErrDamaged, ref)
	}
	return data, err
}

// bodyOwner returns what a receipt's bodies are kept under: its action_ref or, where
// there is no action, the fingerprint that it is about, or else its own hash.
func bodyOwner(e *wire.Entry) string {
	switch r := &e.Receipt; {
	case r.Ref != "":
		return r.Ref
	case r.Kind == receipt.KindRequest:
		return r.Intent.Fingerprint()
	case r.Kind == receipt.KindApproval:
		return r.Target
	}
	return e.ID
}

// digestsOf lists the bodies that a receipt may have beside it.
func digestsOf(r *receipt.Receipt) []string {
	digests := []string{r.ReasonDigest, keptResult(r), "", ""}
	if r.Intent != nil && r.Kind != receipt.KindRefusal {
		digests[2] = r.Intent.ArgsDigest
	}
	if r.Dispatch != nil {
		digests[3] = r.Dispatch.Digest
	}
	return slices.Compact(slices.DeleteFunc(digests, func(d string) bool { return d == "" }))
}

func keptResult(r *receipt.Receipt) string {
	if r.ResultOmitted {
		return ""
	}
	return r.ResultDigest
}

// absenceOf names the body that says a result is known not to be there, as after
// a restore from an export. A result that is gone without one is damage.
func absenceOf(digest string) string { return "absent:" + digest }

// excuseResult returns nil if the log has a good reason not to hold a result.
func excuseResult(ctx context.Context, from keeper, ref, digest string) error {
	if mark, err := from.Body(ctx, ref, absenceOf(digest)); mark != nil || err != nil {
		return err
	}
	state, err := rules.Load(func(key string) ([]byte, error) { return from.Get(ctx, key) })
	if err != nil {
		return err
	}
	action, err := state.Action(ref, state.Head.Time)
	superseded := action.ResultDigest != digest // no retry is given it any more
	if err != nil || superseded || action.ResultOmitted {
		return err
	}
	return fmt.Errorf("%w: action %s is already done, but its result is gone", store.ErrDamaged, ref)
}

// bodiesBeside returns those that the log still holds for a receipt.
func bodiesBeside(ctx context.Context, from keeper, e *wire.Entry) (bodies [][]byte, err error) {
	for _, digest := range digestsOf(&e.Receipt) {
		data, err := readBody(ctx, from, bodyOwner(e), digest)
		if data != nil {
			bodies = append(bodies, data)
		} else if err == nil && digest == keptResult(&e.Receipt) {
			err = excuseResult(ctx, from, e.Receipt.Ref, digest)
		}
		if err != nil {
			return nil, err
		}
	}
	return bodies, nil
}
