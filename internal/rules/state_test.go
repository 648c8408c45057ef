package rules

import (
	"bytes"
	"maps"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/counterfoil/counterfoil/internal/canon"
	"github.com/counterfoil/counterfoil/internal/forge"
	"github.com/counterfoil/counterfoil/internal/wire"
	"github.com/counterfoil/counterfoil/receipt"
)

// A writer is the least that drives a State as package chain does.
type writer struct {
	testing.TB
	*State
	store         map[string][]byte
	now           time.Time
	reads, writes int
}

func newWriter(t testing.TB) *writer {
	w := &writer{TB: t, store: map[string][]byte{}, now: time.UnixMilli(1_780_000_000_000).UTC()}
	w.restart()
	w.add(new(forge.Genesis("log", forge.Key("log"), w.now)))
	return w
}

func (w *writer) must(err error) {
	if err != nil {
		w.Helper()
		w.Fatal(err)
	}
}

func (w *writer) restart() {
	state, err := Resume(func(key string) ([]byte, error) { w.reads++; return w.store[key], nil })
	w.must(err)
	w.State = state
}

func (w *writer) commit() {
	changes := w.Changes()
	w.writes += len(changes)
	maps.Copy(w.store, changes)
}

func (w *writer) add(r *receipt.Receipt) *wire.Entry {
	r.V, r.Seq, r.Prev, r.Time = 1, w.Head.Size, w.Head.Prev(), w.now
	e, err := wire.Encode(r)
	w.must(err)
	w.must(w.Apply(e))
	return e
}

// claim returns the authorization too, if there is one.
func (w *writer) claim(r receipt.Receipt) (Ruling, *wire.Entry) {
	r.Kind, r.Time, r.Expires = receipt.KindAuthorization, w.now, w.now.Add(time.Minute)
	ruling, err := w.Claim(&r)
	if w.must(err); ruling.Writes == "" {
		return ruling, nil
	}
	return ruling, w.add(&r)
}

func (w *writer) settle(e *wire.Entry, status receipt.Status, providerID string) {
	w.add(&receipt.Receipt{Kind: receipt.KindOutcome, Ref: e.Receipt.Ref, Claim: e.ID, Status: status, ProviderID: providerID,
		ResultDigest: e.ID, Confirmed: receipt.Confirmed{Amount: "4200", Currency: "USD", Fee: "30"}})
}

func invoice(n int) receipt.Receipt {
	number := strconv.Itoa(n)
	return receipt.Receipt{Tagged: true, Context: receipt.Context{Task: "run-" + strconv.Itoa(n/10), Step: "pay", Tool: "stripe"},
		Intent: &receipt.Intent{Agent: "bot", Type: "payment.send", Scope: "invoice:" + number, ID: "pay-" + number, ArgsDigest: strings.Repeat("0f", 32),
			Payment: &receipt.Payment{Amount: "4200", Currency: "USD", Provider: "stripe", Payee: "acct_" + strconv.Itoa(n%500)}}}
}

// An open payment pauses its scope and its task wherever its marker has got to,
// and what is stored does not depend on where commits and restarts fell.
func TestOpenActionsOutlastTheHead(t *testing.T) {
	run := func(seed uint64) map[string][]byte {
		w, story, breaks := newWriter(t), rand.New(rand.NewPCG(1, 1)), rand.New(rand.NewPCG(seed, 2))
		var open []*wire.Entry
		for n := range 3 * freshFor {
			_, e := w.claim(invoice(10 * n))
			w.settle(e, receipt.Unknown, "")
			if open = append(open, e); story.IntN(3) > 0 {
				i := story.IntN(len(open))
				w.settle(open[i], receipt.Succeeded, "")
				open[i] = open[len(open)-1]
				open = open[:len(open)-1]
			}
			if len(w.open.Fresh) > freshFor {
				t.Fatalf("%d markers are in the head", len(w.open.Fresh))
			}
			if breaks.IntN(4) == 0 {
				w.commit()
				w.restart()
			}
		}
		w.commit()
		listed := map[string]int{}
		w.must(w.Open(w.now, func(a receipt.Action) { listed[a.Ref]++ }))
		for _, e := range open {
			sameScope, sameTask := invoice(1), invoice(1)
			sameScope.Intent.Scope, sameScope.Context.Task, sameTask.Context = e.Receipt.Intent.Scope, "", e.Receipt.Context
			for _, r := range []receipt.Receipt{sameScope, sameTask} {
				if ruling, _ := w.claim(r); ruling.BlockedBy != e.Receipt.Ref || listed[e.Receipt.Ref] != 1 {
					t.Fatalf("receipt %d is listed %d times, and a claim beside it got %+v", e.Receipt.Seq, listed[e.Receipt.Ref], ruling)
				}
			}
		}
		if len(listed) != len(open) || w.open.InUse == "" || len(w.open.Fresh) == 0 {
			t.Fatalf("%d are listed of %d open, %d of them fresh", len(listed), len(open), len(w.open.Fresh))
		}
		for _, e := range open {
			w.add(&receipt.Receipt{Kind: receipt.KindFinding, Ref: e.Receipt.Ref, Saw: w.named(e.Receipt.Ref).Public.Revision,
				Status: receipt.Mismatched, Lookup: &receipt.Lookup{Provider: "stripe", Started: w.now}})
			lists := 0
			for key := range w.changed {
				if table(key[0]) == openActions {
					lists++
				}
			}
			if w.commit(); lists > 2 {
				t.Fatalf("one receipt rewrote %d lists", lists)
			}
		}
		for _, e := range open {
			w.add(&receipt.Receipt{Kind: receipt.KindFinding, Ref: e.Receipt.Ref, Saw: w.named(e.Receipt.Ref).Public.Revision,
				Status: receipt.Succeeded, ReasonDigest: e.ID})
		}
		if w.open.InUse != "" || len(w.open.Fresh) > 0 {
			t.Fatal("markers are left")
		}
		w.commit()
		return w.store
	}
	if !maps.EqualFunc(run(1), run(2), bytes.Equal) {
		t.Error("the same receipts left other records")
	}
}

func TestAProviderIDHasOneOwnerInEachSpace(t *testing.T) {
	w := newWriter(t)
	var found []int64
	for n := range 2 * trailRecent {
		r := invoice(10 * n)
		r.Intent.Payment.Provider = "bank-" + strconv.Itoa(n%3)
		_, e := w.claim(r)
		w.settle(e, receipt.Succeeded, "1042")
		if a, _ := w.Action(e.Receipt.Ref, w.now); (a.State == receipt.Succeeded) != (n < 3) {
			t.Fatalf("payment %d is %s", n, a.State)
		}
	}
	_, err := w.Trail(ByProviderID, "1042", w.Head.Size, func(seq int64) bool { found = append(found, seq); return true })
	if w.must(err); len(found) != 2*trailRecent {
		t.Errorf("the search found %d", len(found))
	}
}

// A claim skips the look-up of its action_ref only while no preimage is given.
func TestAGivenPreimageCannotShareARef(t *testing.T) {
	for _, givenFirst := range []bool{true, false} {
		w, derived, given := newWriter(t), invoice(10), invoice(20)
		given.Preimage = derived.Intent.Preimage(w.now)
		given.Intent.Scope = given.Preimage.Scope
		first, second := derived, given
		if givenFirst {
			first, second = given, derived
		}
		w.claim(first)
		w.commit()
		w.restart()
		if ruling, _ := w.claim(second); ruling.Answer != Conflict {
			t.Errorf("given first: %v; got %+v", givenFirst, ruling)
		}
	}
}

func TestANameWithResidueIsRefused(t *testing.T) {
	w, cut, marked := newWriter(t), invoice(1), invoice(2)
	cut.Intent.Payment.Payee, marked.Intent.ID = "acct_1\r", "\ufeffpay-2"
	for _, r := range []receipt.Receipt{cut, marked} {
		if _, err := w.Claim(&r); wire.Code(err) != "bad_receipt" {
			t.Errorf("%+v: %v", r.Intent, err)
		}
	}
}

// BenchmarkAction is what a writer asks of these packages for one payment, with 32 receipts to a commit.
func BenchmarkAction(b *testing.B) {
	w, n := newWriter(b), 0
	var open []*wire.Entry
	for b.Loop() {
		n++
		args, _ := canon.JSON(map[string]any{"invoice": n, "description": "An invoice", "payment_method": "pm_card_visa", "confirm": true})
		args, err := canon.Transform(args)
		w.must(err)
		r := invoice(n)
		r.Intent.ArgsDigest = canon.Sum(args)
		_, e := w.claim(r)
		if open = append(open, e); len(open) < 32 {
			continue
		}
		w.commit()
		for _, e := range open {
			w.settle(e, receipt.Succeeded, "pi_"+e.Receipt.Intent.ID)
		}
		w.commit()
		open = open[:0]
	}
	size := 0
	for key, value := range w.store {
		size += len(key) + len(value)
	}
	b.ReportMetric(float64(w.reads)/float64(n), "reads/op")
	b.ReportMetric(float64(w.writes)/float64(n), "writes/op")
	b.ReportMetric(float64(size)/float64(n), "stored-B/op")
}
