package chain_test

import (
	"errors"
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/internal/test/logtest"
	"github.com/counterfoil/counterfoil/receipt"
)

var (
	must    = logtest.Must
	payment = logtest.Payment
)

func find(t *testing.T, l *logtest.Log, ref string, status receipt.Status) error {
	seen := l.Current(ref)
	if status == receipt.Succeeded || status == receipt.Failed {
		_, err := l.Resolve(t.Context(), seen, chain.Outcome{Status: status, Reason: "checked the dashboard"})
		return err
	}
	_, err := l.Append(t.Context(), receipt.Receipt{Kind: receipt.KindFinding, Ref: ref, Saw: seen.Revision, Status: status,
		Lookup: &receipt.Lookup{Provider: "bank", Started: l.Now(), WaitSeconds: 60}})
	return err
}

// Rows are states, columns are events, and a cell is the state that follows.
// "-" means that the event is refused and changes nothing.
const lifecycle = `
           claim    lapse     succeeded failed   declined unknown   op:succeeded op:failed matched   missing  mismatched look:unknown
pending    PENDING  unknown   succeeded failed   failed   unknown   succeeded    -         succeeded -        -          -
lapsed     UNKNOWN  unknown   succeeded failed   failed   unknown   succeeded    failed    succeeded failed   disputed   unknown
unknown    UNKNOWN  unknown   succeeded failed   failed   unknown   succeeded    failed    succeeded failed   disputed   unknown
succeeded  SKIP     succeeded succeeded disputed disputed succeeded succeeded    -         succeeded disputed disputed   succeeded
failed     PROCEED  failed    disputed  failed   failed   failed    succeeded    -         succeeded failed   disputed   failed
declined   PROCEED  failed    disputed  failed   failed   failed    succeeded    -         succeeded failed   disputed   failed
disputed   UNKNOWN  disputed  disputed  disputed disputed disputed  succeeded    failed    disputed  disputed disputed   disputed
`

func TestEveryStateAgainstEveryEvent(t *testing.T) {
	l := logtest.New(t)
	rows := strings.Split(strings.TrimSpace(lifecycle), "\n")
	for _, row := range rows[1:] {
		cells := strings.Fields(row)
		for i, event := range strings.Fields(rows[0]) {
			from, want := cells[0], cells[i+1]
			in := payment(from+"/"+event, "100")
			a := l.Expect(in, chain.Proceed)
			switch from {
			case "pending", "lapsed":
			case "disputed":
				l.Report(a, receipt.Succeeded)
				l.Report(a, receipt.Failed)
			default:
				l.Report(a, receipt.Status(from))
			}
			if from != "pending" {
				l.Advance(time.Hour)
			}
			before := l.Current(a.Ref)
			var err error
			switch _, status, _ := strings.Cut(event, ":"); event {
			case "claim":
				l.Expect(in, chain.Status(want))
				continue
			case "lapse":
				l.Advance(5 * time.Minute)
			case "succeeded", "failed", "declined", "unknown":
				l.Report(a, receipt.Status(event))
			case "matched", "missing", "mismatched":
				err = find(t, l, a.Ref, receipt.Status(event))
			default:
				err = find(t, l, a.Ref, receipt.Status(status))
			}
			after := l.Current(a.Ref)
			got := string(after.State)
			if errors.Is(err, &receipt.Error{Code: "bad_finding"}) && reflect.DeepEqual(before, after) {
				got, err = "-", nil
			}
			if got != want || err != nil {
				t.Errorf("%s, then %s: got %s, %v; want %s", from, event, got, err, want)
			}
		}
	}
	l.Verified()
}

func TestEventsAboutNoActionAreRefused(t *testing.T) {
	l, none := logtest.New(t), strings.Repeat("ab", 32)
	if _, err := l.Settle(t.Context(), none, chain.Outcome{Status: receipt.Succeeded}); !errors.Is(err, &receipt.Error{Code: "no_authorization"}) {
		t.Errorf("settle: %v", err)
	}
	if _, err := l.Resolve(t.Context(), receipt.Action{Ref: none, Revision: none}, chain.Outcome{Status: receipt.Failed, Reason: "x"}); !errors.Is(err, chain.ErrNoAction) {
		t.Errorf("resolve: %v", err)
	}
	if _, err := l.Action(t.Context(), none); !errors.Is(err, chain.ErrNoAction) {
		t.Errorf("action: %v", err)
	}
	if n := l.Verified().Receipts; n != 1 {
		t.Errorf("%d receipts, want the genesis alone", n)
	}
}

func TestChangedIntentIsAnotherAction(t *testing.T) {
	l := logtest.New(t)
	for field, change := range map[string]func(*chain.Intent){
		"amount":   func(in *chain.Intent) { in.Payment.Amount = "101" },
		"currency": func(in *chain.Intent) { in.Payment.Currency = "EUR" },
		"payee":    func(in *chain.Intent) { in.Payment.Payee = "mallory" },
		"payer":    func(in *chain.Intent) { in.Payment.Payer = "card-2" },
		"provider": func(in *chain.Intent) { in.Payment.Provider = "bank" },
		"args":     func(in *chain.Intent) { in.Args = map[string]int{"quantity": 2} },
	} {
		for _, id := range []string{"", field} {
			in := payment(field+id, "100")
			in.ID = id
			first := l.Expect(in, chain.Proceed)
			l.Report(first, receipt.Succeeded)
			change(&in)
			if id == "" {
				if second := l.Expect(in, chain.Proceed); second.Ref == first.Ref || second.IdempotencyKey == first.IdempotencyKey {
					t.Errorf("%s: the changed action kept its action_ref or key", field)
				}
			} else if second := l.Expect(in, chain.Conflict); fmt.Sprint(second.Fields) != "["+field+"]" || !strings.Contains(second.Reason, field) {
				t.Errorf("%s: the conflict names %v: %s", field, second.Fields, second.Reason)
			}
		}
	}
	l.Verified()
}

func TestRetryIsTheSameAction(t *testing.T) {
	l := logtest.New(t)
	in := payment("order:1", "100")
	in.Timestamp = "2026-01-01T00:00:00.000Z"
	first := l.Expect(in, chain.Proceed)
	if want, _ := (&receipt.Preimage{Type: in.Type, Agent: in.Agent, Scope: in.Scope, Timestamp: in.Timestamp}).Ref(); first.Ref != want {
		t.Errorf("action_ref %s, want that of the plain tuple, %s", first.Ref, want)
	}
	l.Report(first, receipt.Failed)

	other := payment("order:1", "200")
	other.Timestamp = in.Timestamp
	l.Expect(other, chain.Conflict)

	l.Advance(2 * time.Second)
	l.Restart()
	in.Timestamp, in.Payment.Currency, in.Context.Step = "2026-01-02T00:00:00.000Z", "usd", "retry"
	second := l.Expect(in, chain.Proceed)
	if second.Ref != first.Ref || second.IdempotencyKey != first.IdempotencyKey || second.Attempt != 2 {
		t.Errorf("after a failure: %+v, first %+v", second, first)
	}
	l.Report(second, receipt.Declined)
	l.Report(second, receipt.Declined)
	in.Timestamp = ""
	third := l.Expect(in, chain.Proceed)
	if want := receipt.IdempotencyKey(new(l.Current(first.Ref).Intent).Fingerprint(), 1); third.Ref != first.Ref || third.IdempotencyKey != want {
		t.Errorf("after a decline: %+v, want the key %s", third, want)
	}
	// A stale worker cannot settle the attempt that followed its own.
	if got := l.Report(first, receipt.Declined).State; got != receipt.Pending {
		t.Errorf("a late failure left the action %s", got)
	}
	if got := l.Report(first, receipt.Succeeded).State; got != receipt.Disputed {
		t.Errorf("a late success left the action %s", got)
	}
	if err := find(t, l, first.Ref, receipt.Failed); !strings.Contains(fmt.Sprint(err), "still be under way") {
		t.Errorf("failing it beside a live attempt: %v", err)
	}
	l.Verified()
}

func TestCorrectionUnderOneID(t *testing.T) {
	l := logtest.New(t)
	order := func(amount string) chain.Intent {
		in := payment("order:"+amount, amount)
		in.ID = "order-7"
		return in
	}
	a := l.Expect(order("1"), chain.Proceed)
	l.Report(a, receipt.Failed)
	b := l.Expect(order("2"), chain.Proceed)
	l.Expect(order("1"), chain.Conflict)
	l.Report(b, receipt.Failed)
	again := l.Expect(order("1"), chain.Proceed)
	if again.Ref != a.Ref || again.Attempt != 2 {
		t.Errorf("going back to the first content gave %+v", again)
	}
	l.Report(again, receipt.Failed)

	// The displaced action took effect after all: nothing under the id may run.
	l.Report(b, receipt.Succeeded)
	for _, amount := range []string{"1", "2", "3"} {
		l.Expect(order(amount), chain.Unknown)
	}
	must(t, find(t, l, b.Ref, receipt.Succeeded))
	l.Expect(order("2"), chain.Skip)
	l.Expect(order("1"), chain.Conflict)
	l.Expect(order("3"), chain.Conflict)
	must(t, find(t, l, a.Ref, receipt.Matched))
	if got := l.Current(a.Ref).State; got != receipt.Disputed {
		t.Errorf("a second payment under one id is %s", got)
	}
	l.Verified()
}

func TestPause(t *testing.T) {
	l := logtest.New(t)
	pay := func(scope, amount, id, task string) chain.Intent {
		in := payment(scope, amount)
		in.ID, in.Context.Task = id, task
		return in
	}
	open := l.Expect(pay("cart", "1", "first", "dinner"), chain.Proceed)
	l.Expect(pay("cart", "2", "", ""), chain.Pending)
	l.Report(l.Expect(pay("cart", "2", "second", ""), chain.Proceed), receipt.Succeeded)
	l.Report(l.Expect(pay("elsewhere", "2", "", "dinner"), chain.Proceed), receipt.Failed)

	l.Advance(5 * time.Minute)
	l.Restart()
	for _, in := range []chain.Intent{pay("cart", "3", "third", ""), pay("elsewhere", "2", "", "dinner")} {
		if got := l.Expect(in, chain.Denied); got.BlockedBy != open.Ref || !strings.Contains(got.Reason, open.Ref) {
			t.Errorf("the denial does not name the open payment: %+v", got)
		}
	}
	l.Expect(pay("cart", "2", "second", ""), chain.Skip)
	l.Expect(pay("elsewhere", "3", "", "lunch"), chain.Proceed)
	l.Expect(chain.Intent{Agent: "bot", Type: "email.send", Scope: "cart"}, chain.Proceed)
	stranger := pay("cart", "3", "", "dinner")
	stranger.Agent = "other"
	l.Expect(stranger, chain.Proceed)
	refund := pay("cart", "1", "", "dinner")
	refund.Reverses = open.Ref
	l.Report(l.Expect(refund, chain.Proceed), receipt.Failed)

	l.Report(open, receipt.Succeeded) // late, and accepted
	l.Expect(pay("cart", "3", "third", "dinner"), chain.Proceed)
	l.Verified()
}

func TestOneProviderIDConfirmsOneAction(t *testing.T) {
	l := logtest.New(t)
	settle := func(a chain.Answer, id string) receipt.Status {
		action, err := l.Settle(t.Context(), a.Claim, chain.Outcome{Status: receipt.Succeeded, ProviderID: id})
		must(t, err)
		return action.State
	}
	a, b := l.Expect(payment("a", "1"), chain.Proceed), l.Expect(payment("b", "1"), chain.Proceed)
	if got := fmt.Sprint(settle(a, "p1"), " ", settle(a, "p1"), " ", settle(b, "p1"), " ", settle(a, "p2")); got != "succeeded succeeded disputed disputed" {
		t.Error(got)
	}
	if n := l.Verified().Receipts; n != 6 {
		t.Errorf("%d receipts; settling twice alike must leave one", n)
	}
}

func TestFindingsNeedGrounds(t *testing.T) {
	l := logtest.New(t)
	tagged, untagged := payment("tagged", "1"), payment("untagged", "1")
	tagged.Payment.Provider, untagged.Tagged = "BANK", false
	a, b := l.Expect(tagged, chain.Proceed), l.Expect(untagged, chain.Proceed)
	l.Advance(6 * time.Minute)
	if err := find(t, l, a.Ref, receipt.Missing); !strings.Contains(fmt.Sprint(err), "too early") {
		t.Errorf("at the end of the wait: %v", err)
	}
	l.Advance(time.Millisecond)
	if err := find(t, l, b.Ref, receipt.Missing); !strings.Contains(fmt.Sprint(err), "not tagged") {
		t.Errorf("untagged: %v", err)
	}
	for want, lookup := range map[string]receipt.Lookup{
		"check the clocks": {Provider: "Bank", Started: l.Now().Add(time.Second)},
		"another provider": {Provider: "stripe", Started: l.Now()},
	} {
		_, err := l.Append(t.Context(), receipt.Receipt{Kind: receipt.KindFinding, Ref: a.Ref, Saw: a.Claim, Status: receipt.Missing, Lookup: &lookup})
		if !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	must(t, find(t, l, a.Ref, receipt.Missing))

	seen := l.Current(b.Ref)
	l.Report(b, receipt.Unknown)
	if _, err := l.Resolve(t.Context(), seen, chain.Outcome{Status: receipt.Failed, Reason: "x"}); !errors.Is(err, &receipt.Error{Code: "stale_finding"}) {
		t.Errorf("after a newer receipt: %v", err)
	}
	if _, err := l.Resolve(t.Context(), l.Current(b.Ref), chain.Outcome{Status: receipt.Failed, Reason: " "}); err == nil {
		t.Error("an operator's finding was taken without a reason")
	}
}

func TestSecretRepeatsALostAnswer(t *testing.T) {
	l, in := logtest.New(t), payment("order", "1")
	in.Secret = "one"
	if first, again := l.Expect(in, chain.Proceed), l.Expect(in, chain.Proceed); !reflect.DeepEqual(first, again) {
		t.Errorf("got %+v, then %+v", first, again)
	}
	other := in
	other.Secret = "two"
	l.Expect(other, chain.Pending)
	l.Advance(5 * time.Minute)
	l.Expect(in, chain.Unknown)
}
