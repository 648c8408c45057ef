package ledger

import (
	"encoding/json"
	"strconv"
	"strings"
	"testing"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/internal/test/logtest"
	"github.com/counterfoil/counterfoil/receipt"
)

func act(log *logtest.Log, scope, amount, reverses string, status receipt.Status) string {
	in := logtest.Payment(scope, amount)
	in.Context.Task, in.Reverses = "trip", reverses
	answer := log.Expect(in, chain.Proceed)
	if status != receipt.Pending {
		log.Report(answer, status)
	}
	return answer.Ref
}

func TestLedger(t *testing.T) {
	log := logtest.New(t)
	flight, hotel := act(log, "flight", "4200", "", receipt.Succeeded), act(log, "hotel", "9000", "", receipt.Succeeded)
	act(log, "flight-refund", "4000", flight, receipt.Succeeded)
	act(log, "flight-rest", "200", flight, receipt.Succeeded)
	act(log, "hotel-refund", "1000", hotel, receipt.Succeeded)
	act(log, "hotel-rest", "8000", hotel, receipt.Failed)
	act(log, "car", "100", "", receipt.Pending)
	act(log, "taxi", "100", "", receipt.Unknown)
	mail := chain.Intent{Agent: "bot", Type: "mail", Scope: "ann", Context: receipt.Context{Task: "trip"},
		Args: json.RawMessage("{\n\"text\":\"\\nDone.\u2028" + strings.Repeat("é", 5000) + "\"}")}
	log.Report(log.Expect(mail, chain.Proceed), receipt.Succeeded)
	log.Expect(logtest.Payment("elsewhere", "1"), chain.Proceed)

	l, err := Read(t.Context(), log.Log, chain.Query{Task: "trip"})
	logtest.Must(t, err)
	var got []string
	for _, list := range [][]Entry{l.Done, l.Open, l.Failed, l.Reversed} {
		for _, e := range list {
			got = append(got, e.Scope+e.ReversedAmount)
		}
		got = append(got, "|")
	}
	if want := "hotel1000 flight-refund flight-rest hotel-refund ann | car taxi | hotel-rest | flight4200 |"; strings.Join(got, " ") != want || l.More {
		t.Fatalf("got %v", got)
	}
	for _, want := range []string{"$90.00", "of which $10.00 was reversed", "under way: ", "may have taken effect: ", "reversing action " + flight, "éé…"} {
		if !strings.Contains(l.Text, want) {
			t.Errorf("no %q in %s", want, l.Text)
		}
	}
	if lines := strings.Count(l.Text, "\n"); lines != 9+2*4 || strings.Contains(l.Text, "\u2028") {
		t.Errorf("%d lines:\n%s", lines, l.Text)
	}
}

func TestAnOldOpenActionIsNotLeftOut(t *testing.T) {
	log := logtest.New(t)
	act(log, "first", "1", "", receipt.Pending)
	for i := range maxEntries + 1 {
		act(log, strconv.Itoa(i), "1", "", receipt.Succeeded)
	}
	l, err := Read(t.Context(), log.Log, chain.Query{Task: "trip"})
	if err != nil || len(l.Open) != 1 || len(l.Done) != maxEntries || !l.More || !strings.Contains(l.Text, "left out") {
		t.Fatalf("%d open and %d done: %v", len(l.Open), len(l.Done), err)
	}
}
