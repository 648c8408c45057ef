package engine

import (
	"bytes"
	"cmp"
	"slices"
	"sort"
	"time"

	"github.com/counterfoil/counterfoil/internal/format/wire"
	"github.com/counterfoil/counterfoil/internal/rules"
	"github.com/counterfoil/counterfoil/receipt"
)

// search calls fn with the actions that the narrowest index leaves, newest first.
func (v *view) search(q *Query, fn func(receipt.Action) bool) (err error) {
	at := func(seq int64) (r receipt.Receipt) {
		err = cmp.Or(err, eachEntry(v.ctx, v.writer, seq, seq+1, func(e *wire.Entry) error { r = e.Receipt; return nil }))
		return r
	}
	// The clock may have stepped back, but never by more than the head says.
	widened := func(t time.Time, sign int64) time.Time {
		return time.Unix(t.Unix()+sign*v.state.Head.SkewSeconds, int64(t.Nanosecond()))
	}
	end := min(cmp.Or(q.Before, v.state.Head.Size), v.state.Head.Size)
	if !q.Until.IsZero() {
		end = int64(sort.Search(int(end), func(seq int) bool { return !at(int64(seq)).Time.Before(widened(q.Until, +1)) }))
	}
	visit := func(ref string) bool {
		var a receipt.Action
		if err == nil {
			a, err = v.action(ref)
		}
		return err == nil && !a.Created.Before(widened(q.Since, -1)) && fn(a)
	}
	if field, value := q.narrowest(); field != "" {
		if ok, indexErr := v.state.Trail(field, value, end, func(seq int64) bool { return visit(at(seq).Ref) }); ok || indexErr != nil {
			return cmp.Or(indexErr, err)
		}
	}
	walkErr := v.walk(end, visit)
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
func (v *view) walk(end int64, visit func(ref string) bool) error {
	const stride = 128
	for ; end > 0; end -= stride {
		var refs []string
		err := v.writer.Receipts(v.ctx, max(end-stride, 0), end, func(line []byte) error {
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
