package resolve

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/chain/reconcile"
	"github.com/counterfoil/counterfoil/internal/audit/statement"
	"github.com/counterfoil/counterfoil/internal/test/logtest"
	"github.com/counterfoil/counterfoil/receipt"
)

func TestRiskWithoutAProvider(t *testing.T) {
	hourAgo := time.Now().Add(-time.Hour)
	risks := Risks(t.Context(), nil, nil,
		receipt.Action{Ref: "old", Expires: hourAgo},
		receipt.Action{Ref: "recent", Expires: time.Now()},
		receipt.Action{Ref: "stored", Expires: hourAgo, Code: reconcile.Stored500},
		receipt.Action{Ref: "known", Expires: hourAgo, State: receipt.Unknown, ProviderID: "ch_1"})
	if _, risky := risks["old"]; risky || len(risks) != 3 {
		t.Errorf("all but the old action are a risk, got %v", risks)
	}
}

func TestAFailedLookupIsARisk(t *testing.T) {
	log := logtest.New(t)
	a := log.Report(log.Expect(logtest.Payment("order:1", "5"), chain.Proceed), receipt.Unknown)
	down := reconcile.New(reconcile.Provider{Name: "bank", Batch: 1, Find: func(context.Context, []reconcile.Query) ([]reconcile.Evidence, error) {
		return nil, errors.New("the bank is down")
	}})
	if risk := Risks(t.Context(), log.Log, down, a)[a.Ref]; !strings.Contains(risk, "do not rule it out") {
		t.Errorf("got %q", risk)
	}
}

func TestAWorksheetRecordsNothingUntilConfirmed(t *testing.T) {
	log := logtest.New(t)
	paid := log.Report(log.Expect(logtest.Payment("order:1", "5"), chain.Proceed), receipt.Unknown)
	lost := log.Report(log.Expect(logtest.Payment("order:2", "5"), chain.Proceed), receipt.Unknown)
	answer := errors.New("no")
	w := Worksheet{Reason: "checked", Actor: "ana",
		Decisions: []statement.Decision{{Ref: paid.Ref, Status: receipt.Succeeded}, {Ref: lost.Ref, Status: receipt.Failed}},
		Refused:   func(_ statement.Decision, why error) { t.Error(why) },
		Confirm:   func(...receipt.Action) error { return answer },
	}
	if _, err := w.Apply(t.Context(), log.Log); !errors.Is(err, answer) || log.Current(paid.Ref).State != receipt.Unknown {
		t.Fatalf("a row was recorded without consent: %v", err)
	}
	answer = nil
	for _, want := range []Totals{{Succeeded: 1, Failed: 1}, {Already: 2}} {
		if got, err := w.Apply(t.Context(), log.Log); err != nil || got != want {
			t.Errorf("got %+v, %v; want %+v", got, err, want)
		}
	}
}
