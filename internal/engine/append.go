package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/user"
	"slices"
	"sync"
	"time"
	"unicode/utf8"

	"github.com/counterfoil/counterfoil/internal/engine/api"
	"github.com/counterfoil/counterfoil/internal/format/canon"
	"github.com/counterfoil/counterfoil/internal/format/syntax"
	"github.com/counterfoil/counterfoil/internal/format/wire"
	"github.com/counterfoil/counterfoil/internal/store"
	"github.com/counterfoil/counterfoil/internal/text"
	"github.com/counterfoil/counterfoil/receipt"
)

// Append signs a draft of any kind but those that answer a claim. The receipt that
// it returns is zero if the log already held the same fact.
func (l *Log) Append(ctx context.Context, draft receipt.Receipt, bodies ...[]byte) (api.Appended, error) {
	draft.Actor = cmp.Or(draft.Actor, l.opts.Actor)
	return l.backend.append(ctx, &draft, bodies)
}

// SystemUser is the actor of a mandate or a control whose caller names none, so that
// an auditor can always see who changed the limits. Only tests replace it.
var SystemUser = sync.OnceValue(func() string {
	if u, err := user.Current(); err == nil && u.Username != "" {
		return text.Safe(u.Username)
	}
	return fmt.Sprint("uid ", os.Getuid())
})

// loggedOnly are the kinds that the log writes by itself, and no caller may draft.
var loggedOnly = []receipt.Kind{receipt.KindGenesis, receipt.KindAuthorization, receipt.KindReplay, receipt.KindRefusal,
	receipt.KindRequest, receipt.KindPresumption, receipt.KindRerun}

func (w *writer) append(ctx context.Context, draft *receipt.Receipt, data [][]byte) (out api.Appended, err error) {
	if slices.Contains(loggedOnly, draft.Kind) {
		return out, wire.Fault("bad_receipt", "only the log itself writes a receipt of kind %s", draft.Kind)
	}
	if draft.Kind == receipt.KindMandate || draft.Kind == receipt.KindControl {
		draft.Actor = cmp.Or(draft.Actor, SystemUser())
	}
	bodies, err := bodiesOf(draft, data)
	if err != nil {
		return out, err
	}
	draft.V, draft.Seq, draft.Prev, draft.Time = draft.Version(), 0, "", time.Unix(0, 0)
	copied, err := asStored(draft)
	if err != nil {
		return out, err
	}
	err = w.submit(ctx, copied, bodies, func(b *batch) (err error) {
		out, err = b.append(*copied, bodies)
		return err
	})
	if err != nil {
		return api.Appended{}, err
	}
	detach(&out)
	if draft.Kind == receipt.KindErasure { // it must reach the files too
		err = w.scrub(ctx)
	}
	return out, err
}

// asStored returns a draft as the verifier will see it, and so as the rules must: with
// times cut to milliseconds, and pointing to nothing that the caller could change.
func asStored(draft *receipt.Receipt) (*receipt.Receipt, error) {
	if draft.Kind == receipt.KindOutcome && draft.AgentSignature == nil && draft.Confirmed.Time.IsZero() {
		return draft, nil // all else that an outcome may hold is text
	}
	copied := new(receipt.Receipt)
	if encoded := canon.Append(nil, draft); !canon.Exact(encoded, copied) {
		return nil, unencodable(encoded)
	}
	return copied, nil
}

// unencodable says why a draft does not survive its encoding. Receipt.Check cannot
// tell: it would miss the members that the sequencer has yet to fill in.
func unencodable(encoded []byte) error {
	if !utf8.Valid(encoded) {
		return invalid(canon.Check(encoded, canon.MaxDepth))
	}
	return invalid(cmp.Or(canon.Decode(encoded, new(receipt.Receipt)), errors.New("the draft cannot be encoded")))
}

// detach copies what the sequencer's state also points to, so that a caller who
// changes it cannot change a later verdict.
func detach(out *api.Appended) {
	r, a := &out.Receipt, &out.Action
	a.Intent.Payment, a.Grant, a.Dispatch = clone(a.Intent.Payment), clone(a.Grant), clone(a.Dispatch)
	if g := a.Grant; g != nil && (g.Ancestors != nil || g.OtherApprovals != nil) {
		a.Grant = new(receipt.Grant)
		canon.Exact(canon.Append(nil, g), a.Grant)
	}
	a.Cosigners, a.ReversedBy = slices.Clone(a.Cosigners), slices.Clone(a.ReversedBy)
	if r.Kind != "" && r.Kind != receipt.KindOutcome { // the state keeps no pointer of an outcome's
		encoded := canon.Append(nil, r)
		*r = receipt.Receipt{}
		canon.Exact(encoded, r)
	}
}

func clone[T any](p *T) *T {
	if p == nil {
		return nil
	}
	return new(*p)
}

func (b *batch) append(r receipt.Receipt, bodies []store.Body) (out api.Appended, err error) {
	if r.Claim != "" && r.Ref == "" {
		if r.Ref, err = b.state.RefOf(r.Claim); err != nil {
			return out, err
		}
	}
	// Saying the same twice is harmless, and leaves nothing new.
	if _, err = b.add(&r, bodies...); err == nil {
		out.Receipt = r
	} else if wire.Code(err) != "repeated" {
		return out, err
	}
	if r.Ref == "" {
		return out, nil
	}
	if out.Action, err = b.state.Action(r.Ref, b.now); b.state.Head.Trial && r.Kind == receipt.KindOutcome {
		asReported(&out.Action, &r)
	}
	return out, err
}

// bodiesOf pairs bodies with the digests that a draft holds.
func bodiesOf(r *receipt.Receipt, data [][]byte) (bodies []store.Body, err error) {
	wanted := map[string]bool{r.ReasonDigest: true, keptResult(r): true}
	if r.Dispatch != nil {
		wanted[r.Dispatch.Digest] = true
	}
	delete(wanted, "")
	for _, body := range data {
		if len(body) > syntax.MaxBody {
			return nil, wire.Fault("too_large", "a body of %d bytes is past the limit of 16 MiB", len(body))
		}
		digest := keep(&bodies, body)
		if _, named := wanted[digest]; digest != "" && !named {
			return nil, wire.Fault("bad_digest", "the receipt holds no digest of a body that came with it")
		}
		wanted[digest] = false
	}
	for digest, missing := range wanted {
		if missing {
			return nil, wire.Fault("bad_digest", "no body came with the digest %.64q", digest)
		}
	}
	return bodies, nil
}
