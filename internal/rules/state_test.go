package rules

import (
	"bytes"
	"io"
	"maps"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/counterfoil/counterfoil/internal/format/canon"
	"github.com/counterfoil/counterfoil/internal/format/wire"
	"github.com/counterfoil/counterfoil/internal/test/forge"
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
			if len(w.fresh.all) > freshFor {
				t.Fatalf("%d markers are in the head", len(w.fresh.all))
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
		if len(listed) != len(open) || w.listsInUse == "" || len(w.fresh.all) == 0 {
			t.Fatalf("%d are listed of %d open, %d of them fresh", len(listed), len(open), len(w.fresh.all))
		}
		for _, e := range open {
			w.find(e, receipt.Receipt{Status: receipt.Mismatched, Lookup: &receipt.Lookup{Provider: "stripe", Started: w.now}})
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
			w.find(e, receipt.Receipt{Status: receipt.Succeeded, ReasonDigest: e.ID})
		}
		if w.listsInUse != "" || len(w.fresh.all) > 0 {
			t.Fatal("markers are left")
		}
		w.commit()
		return w.store
	}
	if !maps.EqualFunc(run(1), run(2), bytes.Equal) {
		t.Error("the same receipts left other records")
	}
}

// A receipt can fail after it has moved a marker, if a record cannot be read.
func TestAFailedReceiptLeavesTheMarkersAsTheyWere(t *testing.T) {
	w := newWriter(t)
	var open []*wire.Entry
	for n := range 3 {
		_, e := w.claim(invoice(n))
		open = append(open, e)
	}
	w.commit()
	w.restart()
	before, source := w.appendHead(nil), w.source
	w.source = func(key string) ([]byte, error) {
		if table(key[0]) == days || table(key[0]) == trails {
			return nil, io.ErrUnexpectedEOF
		}
		return source(key)
	}
	next := invoice(3)
	next.Time, next.Expires = w.now, w.now.Add(time.Minute)
	_, err := w.Claim(&next)
	w.must(err)
	for _, r := range []receipt.Receipt{next, {Kind: receipt.KindOutcome, Ref: open[0].Receipt.Ref, Claim: open[0].ID, Status: receipt.Succeeded}} {
		r.V, r.Seq, r.Prev, r.Time = 1, w.Head.Size, w.Head.Prev(), w.now
		e, err := wire.Encode(&r)
		if w.must(err); w.Apply(e) == nil || !bytes.Equal(w.appendHead(nil), before) {
			t.Fatalf("the %s passed, or changed the head", r.Kind)
		}
	}
	w.source, w.now = source, w.now.Add(time.Hour)
	if ruling, _ := w.claim(invoice(4)); ruling.BlockedBy != open[0].Receipt.Ref {
		t.Errorf("a claim in the same task got %+v", ruling)
	}
}

func (w *writer) find(e *wire.Entry, r receipt.Receipt) {
	r.Kind, r.Ref, r.Saw = receipt.KindFinding, e.Receipt.Ref, w.named(e.Receipt.Ref).Public.Revision
	w.add(&r)
}

func (w *writer) largestRecord() (size int) {
	w.commit()
	for _, value := range w.store {
		size = max(size, len(value))
	}
	return size
}

// No pause limits how many payments in one scope can be disputed after they succeeded.
func TestAnyNumberOfOpenActionsFitTheStore(t *testing.T) {
	w := newWriter(t)
	inScope := func(n int) receipt.Receipt {
		r := invoice(n)
		r.Intent.Scope, r.Context.Task = "payroll", ""
		return r
	}
	paid := make([]*wire.Entry, 2*pageMarkers+2*freshFor)
	for n := range paid {
		_, paid[n] = w.claim(inScope(n))
		w.settle(paid[n], receipt.Succeeded, "")
	}
	for _, e := range paid {
		w.find(e, receipt.Receipt{Status: receipt.Mismatched, Lookup: &receipt.Lookup{Provider: "stripe", Started: w.now}})
	}
	if size := w.largestRecord(); size > 64<<10 {
		t.Errorf("a record has %d bytes", size)
	}
	w.restart()
	// The last to be resolved is in the last page, behind two empty ones.
	last := 2*pageMarkers + 1
	for n, e := range paid {
		if n != last {
			w.find(e, receipt.Receipt{Status: receipt.Succeeded, ReasonDigest: e.ID})
		}
		if n%pageMarkers == 0 {
			listed := int64(0)
			w.must(w.Open(w.now, func(receipt.Action) { listed++ }))
			if open := w.Head.Actions - w.Head.Succeeded; listed != open {
				t.Fatalf("%d are listed of %d open", listed, open)
			}
		}
	}
	w.commit()
	w.restart()
	if ruling, _ := w.claim(inScope(-1)); ruling.BlockedBy != paid[last].Receipt.Ref {
		t.Fatalf("beside a dispute: %+v", ruling)
	}
	w.find(paid[last], receipt.Receipt{Status: receipt.Succeeded, ReasonDigest: paid[last].ID})
	if ruling, _ := w.claim(inScope(-1)); ruling.Answer != Proceed || w.listsInUse != "" {
		t.Errorf("after the last dispute: %+v", ruling)
	}
}

func TestAnAttemptMayHaveAnyNumberOfOutcomes(t *testing.T) {
	w := newWriter(t)
	_, first := w.claim(invoice(1))
	polls := func(from, to int, code string) {
		t.Helper()
		for n := from; n < to; n++ {
			e, err := wire.Encode(&receipt.Receipt{V: 1, Seq: w.Head.Size, Prev: w.Head.Prev(), Time: w.now, Kind: receipt.KindOutcome,
				Ref: first.Receipt.Ref, Claim: first.ID, Status: receipt.Unknown, Code: "poll_" + strconv.Itoa(n)})
			w.must(err)
			if err := w.Apply(e); wire.Code(err) != code {
				t.Fatalf("outcome %d: %v", n, err)
			}
		}
	}
	polls(0, 4*maxReports, "")
	if size := w.largestRecord(); size > 8<<10 {
		t.Errorf("a record has %d bytes", size)
	}
	w.restart()
	polls(0, 4*maxReports, "repeated")
	w.settle(first, receipt.Failed, "")
	if _, second := w.claim(invoice(1)); second == nil {
		t.Fatal("no second attempt")
	}
	polls(4*maxReports, 5*maxReports, "")
	polls(0, 5*maxReports, "repeated")
}

func TestALongRosterLetsGoOfWhatHasExpired(t *testing.T) {
	w, name := newWriter(t), strings.Repeat("m", 240)
	issue := func(n int) {
		w.add(&receipt.Receipt{Kind: receipt.KindMandate, Mandate: &receipt.Mandate{ID: name + strconv.Itoa(1000+n), Version: 1,
			Agent: "bot", Currency: "USD", Budget: "100", Expires: w.now.Add(time.Hour)}})
	}
	live := longRoster/(len(name)+4) + 1
	for n := range live {
		issue(n)
	}
	w.now = w.now.Add(time.Hour)
	issue(live)
	if roster, _ := get[[]string](w.State, rosters.byText("bot")); len(roster) != 1 {
		t.Errorf("%d mandates are on the roster", len(roster))
	}
}

func TestAProviderIDHasOneOwnerInEachSpace(t *testing.T) {
	w := newWriter(t)
	var found []int64
	for n := range 2 * indexRecent {
		r := invoice(10 * n)
		r.Intent.Payment.Provider = "bank-" + strconv.Itoa(n%3)
		_, e := w.claim(r)
		w.settle(e, receipt.Succeeded, "1042")
		if a, _ := w.Action(e.Receipt.Ref, w.now); (a.State == receipt.Succeeded) != (n < 3) {
			t.Fatalf("payment %d is %s", n, a.State)
		}
	}
	_, err := w.Trail(ByProviderID, "1042", w.Head.Size, func(seq int64) bool { found = append(found, seq); return true })
	if w.must(err); len(found) != 2*indexRecent {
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
