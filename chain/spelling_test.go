package chain_test

import (
	"strings"
	"testing"
	"time"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/internal/test/logtest"
	"github.com/counterfoil/counterfoil/receipt"
)

func TestAnAddressInAnyLetterCaseIsOneAction(t *testing.T) {
	const payee, token = "0x5aAeb6053F3E94C9b9A09f33669435E7Ef1BeAed", "0x833589fCD6eDb6E08f4c7C32D4f71b54bdA02913"
	lower, upper := strings.ToLower(payee), "0x"+strings.ToUpper(payee[2:])
	log := logtest.New(t)
	pay := func(scope, to, inArgs, asset string) chain.Intent {
		return chain.Intent{Agent: "bot", Type: "pay", Scope: scope, Args: map[string]string{"to": inArgs}, RepeatAfter: map[string]time.Duration{"window": time.Hour}[scope],
			Payment: &receipt.Payment{Amount: "1", Currency: "eip155:8453/erc20:" + asset, Payee: to}}
	}
	for scope, first := range map[string]string{"checksummed": payee, "lower": lower, "window": payee} {
		claim := log.Expect(pay(scope, first, first, token), chain.Proceed)
		log.Expect(pay(scope, upper, upper, token), chain.Pending)
		if got := log.Report(claim, receipt.Succeeded).Intent.Payment.Payee; got != first {
			t.Errorf("it was signed as %s, not as given", got)
		}
		for _, again := range []chain.Intent{pay(scope, payee, payee, token), pay(scope, lower, payee, token), pay(scope, lower, lower, strings.ToLower(token))} {
			if log.Expect(again, chain.Skip).Ref != claim.Ref {
				t.Errorf("%s: another action", scope)
			}
		}
		log.Report(log.Expect(pay(scope, token, token, token), chain.Proceed), receipt.Succeeded)
	}
	log.Advance(2 * time.Hour)
	log.Expect(pay("window", lower, lower, token), chain.Proceed)
	log.Expect(pay("window", payee, payee, token), chain.Pending)

	log.Report(log.Expect(pay("failed", payee, payee, token), chain.Proceed), receipt.Failed)
	log.Expect(pay("failed", lower, lower, token), chain.Proceed)
	log.Expect(pay("failed", payee, payee, token), chain.Pending)
	log.Verified()
}
