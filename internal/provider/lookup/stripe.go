package lookup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/counterfoil/counterfoil/chain/reconcile"
	"github.com/counterfoil/counterfoil/internal/provider/rail"
	"github.com/counterfoil/counterfoil/receipt"
)

const (
	// maxAccounts is how many connected accounts are searched for an action that names none.
	maxAccounts = 10
	// Search takes ten clauses, and an action needs two.
	searchBatch = 5
)

var errTooMany = fmt.Errorf("there are more than %d", maxAccounts)

// stripe is the extension of Stripe's rail: Connect, Search, events, approvals,
// refunds and disputes.
type stripe struct {
	*lookup
	approvals    approvals
	approvalsErr error
}

// each lists one of the kinds that the extension needs. A copy of the rail may lack it.
func (x *stripe) each(ctx context.Context, kind, account string, span rail.Span, values map[string]string, visit func(rail.Object)) error {
	k := x.rail.Kinds[kind]
	if k == nil {
		return fmt.Errorf("the rail has no kind %s: %w", kind, errors.ErrUnsupported)
	}
	return k.Each(ctx, x.get, account, span, values, func(o rail.Object) error { visit(o); return nil })
}

func (x *stripe) isAccount(party string) bool {
	id, ok := strings.CutPrefix(party, "acct_")
	return ok && id != "" && !strings.ContainsFunc(id, func(c rune) bool { return c <= ' ' || c > '~' || c == ',' })
}

func (x *stripe) accounts(ctx context.Context) (ids []string, err error) {
	k := x.rail.Kinds["account"]
	if k == nil {
		return nil, errors.ErrUnsupported
	}
	err = k.Each(ctx, x.get, "", rail.Span{}, nil, func(o rail.Object) error {
		if ids = append(ids, o.ID); len(ids) > maxAccounts {
			return errTooMany
		}
		return nil
	})
	if k.Optional && len(ids) == 0 && statusOf(err) == http.StatusNotFound {
		return nil, nil
	}
	return ids, err
}

// lastResort uses two sources that are not offered to every account or key. Each
// can only add to what the lists showed.
func (x *stripe) lastResort(ctx context.Context, unfound []*sought) {
	for _, s := range unfound {
		s.Err = x.approvalsErr
		x.approvals.doubt(s, x.rail)
	}
	unfound = filter(unfound, func(s *sought) bool { return s.Unlisted == "" && s.Err == nil })
	for batch := range slices.Chunk(filter(unfound, func(s *sought) bool { return len(s.found) == 0 && slices.Contains(s.accounts, "") }), searchBatch) {
		failAll(batch, x.searchTags(ctx, batch))
	}
	for span, queries := range spans(filter(unfound, func(s *sought) bool { return s.anyKind && s.unfound() })) {
		failAll(queries, x.readEvents(ctx, span))
	}
}

// failAll gives an error to each query, unless it says that the source is not offered.
func failAll(queries []*sought, err error) {
	if status := statusOf(err); status == http.StatusBadRequest || status == http.StatusForbidden || status == http.StatusNotFound {
		return
	}
	for _, s := range queries {
		s.Err = cmp.Or(s.Err, err)
	}
}

// searchTags finds a payment whatever the log's clock said when it was made. Each
// hit is fetched afresh, because Search may show it as it used to be.
func (x *stripe) searchTags(ctx context.Context, batch []*sought) error {
	var clauses []string
	for _, s := range batch { // both are hex, and need no escaping
		clauses = append(clauses, searchFor(x.tag().Ref, s.Action.Ref), searchFor(x.tag().Key, s.FirstKey))
	}
	for _, k := range x.rail.SortedKinds() {
		if k.Search == "" || !slices.ContainsFunc(batch, func(s *sought) bool { return slices.Contains(s.kinds, k) }) {
			continue
		}
		err := k.Matching(ctx, x.get, "", strings.Join(clauses, " OR "), func(hit rail.Object) error {
			if len(x.byTag[hit.Ref])+len(x.byTag[hit.Key]) == 0 {
				return nil
			}
			o, err := k.Retrieve(ctx, x.get, "", hit.ID, nil)
			if err != nil {
				return fmt.Errorf("a payment that Search found cannot be read: %s", err.Error())
			}
			x.file(find{o, ""})
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func searchFor(tag, value string) string {
	return fmt.Sprintf(`metadata[%q]:%q`, strings.TrimPrefix(tag, "metadata."), value)
}

// readEvents catches an effect of a kind that the rail does not list. An event has
// the request's idempotency key, and the object with its tag.
func (x *stripe) readEvents(ctx context.Context, span rail.Span) error {
	return x.each(ctx, "event", "", span, nil, func(event rail.Object) {
		id := event.Text("data.object.id")
		for _, path := range []string{"request.idempotency_key", "data.object." + x.tag().Ref, "data.object." + x.tag().Key} {
			for _, s := range x.byTag[event.Text(path)] {
				if _, known := s.found[id]; !known && !strings.HasSuffix(event.Text("type"), "failed") {
					s.unlist(fmt.Sprintf("its event %.80s shows that the request reached %.80s", event.ID, id))
				}
			}
		}
	})
}

func (x *stripe) refine(ctx context.Context, s *sought, f *find, r *reconcile.Record) error {
	kind, pay := f.Kind.Name, s.Action.Intent.Payment
	if r.State != receipt.Succeeded || r.Unpriced {
		return nil
	}
	if kind == "transfer" && r.Refunded != "" {
		return x.readRefunds(ctx, s, "transfer_reversal", "transfer", f.ID, f.account)
	} else if kind != "payment_intent" && kind != "charge" {
		return nil
	}
	if pay != nil && x.isAccount(pay.Payee) && r.Payee == "" && pay.Payee != f.account {
		r.Mismatch = cmp.Or(r.Mismatch, "other_payee")
	}
	charge, disputed := f.ID, f.Text("disputed")
	if kind == "payment_intent" {
		charge, disputed = f.Alias, f.Text("latest_charge.disputed")
	}
	if k := x.rail.KindOf(charge); charge != f.ID && k != nil && f.Text("latest_charge.id") == "" { // it came without its charge
		c, err := k.Retrieve(ctx, x.get, f.account, charge, nil)
		if err != nil {
			return err
		}
		r.Refunded, disputed = c.Refunded, c.Text("disputed")
	}
	if disputed == "true" {
		if lost, err := x.chargedBack(ctx, charge, f.account); err != nil {
			return err
		} else if lost {
			r.Mismatch = cmp.Or(r.Mismatch, "charged_back")
		}
	}
	if r.Refunded == "" {
		return nil
	}
	return x.readRefunds(ctx, s, "refund", "charge", charge, f.account)
}

// readRefunds lists what was given back of a payment, which each refund names in its member parent.
func (x *stripe) readRefunds(ctx context.Context, s *sought, kind, parent, payment, account string) error {
	return x.each(ctx, kind, account, rail.Span{}, map[string]string{parent: payment}, func(o rail.Object) {
		if o.State != receipt.Failed && cmp.Or(o.Text(parent), payment) == payment {
			s.Refunds = append(s.Refunds, reconcile.Refund{ID: o.ID, Ref: o.Ref, Amount: o.Amount})
		}
	})
}

// chargedBack reads a charge's disputes, since the charge stays marked after one is
// won. A key that cannot read them leaves the charge as marked.
func (x *stripe) chargedBack(ctx context.Context, charge, account string) (bool, error) {
	var seen, lost bool
	err := x.each(ctx, "dispute", account, rail.Span{}, map[string]string{"charge": charge}, func(o rail.Object) {
		if cmp.Or(o.Text("charge"), charge) == charge {
			seen, lost = true, lost || o.State != receipt.Failed
		}
	})
	if status := statusOf(err); status == http.StatusForbidden || status == http.StatusNotFound {
		return true, nil
	}
	return lost || !seen, err
}

// tag says where an object bears the action_ref and the key. A copy of the rail may lack it.
func (x *stripe) tag() *rail.Tag { return cmp.Or(x.rail.Tag, new(rail.Tag)) }
