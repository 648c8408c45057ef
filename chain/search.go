package chain

import (
	"bytes"
	"cmp"
	"context"
	"slices"
	"sort"
	"time"

	"github.com/counterfoil/counterfoil/internal/format/wire"
	"github.com/counterfoil/counterfoil/internal/rules"
	"github.com/counterfoil/counterfoil/receipt"
)

// search calls fn with the actions that the narrowest index leaves, newest first.
func (l *Log) search(ctx context.Context, state *rules.State, q *Query, fn func(receipt.Action) bool) (err error) {
	at := func(seq int64) (r receipt.Receipt) {
		err = cmp.Or(err, eachEntry(ctx, l.backend, seq, seq+1, func(e *wire.Entry) error { r = e.Receipt; return nil }))
		return r
	}
	// The clock may have stepped back, but never by more than the head says.
	widened := func(t time.Time, sign int64) time.Time {
		return time.Unix(t.Unix()+sign*state.Head.SkewSeconds, int64(t.Nanosecond()))
	}
	end := min(cmp.Or(q.Before, state.Head.Size), state.Head.Size)
	if !q.Until.IsZero() {
		end = int64(sort.Search(int(end), func(seq int) bool { return !at(int64(seq)).Time.Before(widened(q.Until, +1)) }))
	}
	now := l.opts.now()
	visit := func(ref string) bool {
		var a receipt.Action
		if err == nil {
			a, err = state.Action(ref, now)
		}
		return err == nil && !a.Created.Before(widened(q.Since, -1)) && fn(a)
	}
	if field, value := q.narrowest(); field != "" {
		if ok, trailErr := state.Trail(field, value, end, func(seq int64) bool { return visit(at(seq).Ref) }); ok || trailErr != nil {
			return cmp.Or(trailErr, err)
		}
	}
	walkErr := l.walk(ctx, end, visit)
	return cmp.Or(walkErr, err)
}

func (q *Query) narrowest() (field, value string) {
	switch {
	case q.ProviderID != "":
		return rules.ByProviderID, q.ProviderID
	case q.Task != "":
		return rules.ByTask, q.Task
	case q.Payee != "":
		return rules.ByPayee, q.Payee
	case slices.Equal(q.States, []receipt.Status{receipt.Failed}):
		return rules.ByFailed, ""
	case q.Agent != "":
		return rules.ByAgent, q.Agent
	}
	return "", ""
}

// walk goes back through the receipts before end. Each first attempt is an action.
func (l *Log) walk(ctx context.Context, end int64, visit func(ref string) bool) error {
	const stride = 128
	for ; end > 0; end -= stride {
		var refs []string
		err := l.backend.Receipts(ctx, max(end-stride, 0), end, func(line []byte) error {
			if !bytes.Contains(line, []byte(`"attempt":1,`)) {
				return nil
			}
			e, err := parseStored(line)
			if err == nil && e.Receipt.Attempt == 1 {
				refs = append(refs, e.Receipt.Ref)
			}
			return err
		})
		if err != nil {
			return err
		}
		for _, ref := range slices.Backward(refs) {
			if !visit(ref) {
				return nil
			}
		}
	}
	return nil
}
