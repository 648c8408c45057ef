package chain_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/internal/test/logtest"
	"github.com/counterfoil/counterfoil/receipt"
)

// The rules' longest records and the largest inline bodies must fit one transaction of the store.
func TestAsManyOpenPaymentsAsAreAllowedCanBeSettled(t *testing.T) {
	const allowed = 4096
	l := logtest.New(t)
	claim := func(n int) (chain.Answer, error) {
		return l.Claim(t.Context(), chain.Intent{Agent: "bot", Type: "pay", Scope: strings.Repeat("s", 56), ID: fmt.Sprint(n),
			Payment: &receipt.Payment{Amount: "1", Currency: "USD"}, Context: receipt.Context{Task: strings.Repeat("t", 56)}})
	}
	var callers errgroup.Group
	callers.SetLimit(256)
	for n := range allowed - 1 {
		callers.Go(func() error { _, err := claim(n); return err })
	}
	must(t, callers.Wait())
	last, err := claim(allowed)
	must(t, err)
	if _, err := claim(allowed + 1); !errors.Is(err, chain.Denied) {
		t.Fatalf("one past the limit: %v", err)
	}
	oldest, _ := claim(0)
	action, err := l.Action(t.Context(), oldest.Ref)
	must(t, err)
	for _, id := range []string{action.Claim, last.Claim} {
		_, err = l.Settle(t.Context(), id, chain.Outcome{Status: receipt.Succeeded, Result: make([]byte, 64<<10), Reason: strings.Repeat("r", 4096)})
		must(t, err)
	}
}
