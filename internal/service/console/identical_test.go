package console

import (
	"strings"
	"testing"
	"time"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/internal/rules"
	"github.com/counterfoil/counterfoil/receipt"
)

func TestIdenticalReplaysShowForAWeek(t *testing.T) {
	r, in := newRig(t), pay("support", "stripe.refund", "rail://stripe/pi_1042", 4200, "USD", "cus_1")
	r.log.Report(r.log.Expect(in, chain.Proceed), receipt.Succeeded)
	in.Context.Step = rules.IdenticalStep
	ref := r.log.Expect(in, chain.Skip).Ref
	r.wantInOrder(r.as("audit").get(200, "/"), "Nothing needs you", "Identical requests", ref, "$42.00")
	r.log.Advance(8 * 24 * time.Hour)
	if strings.Contains(r.as("audit").get(200, "/"), ref) {
		t.Error("it still shows")
	}
}
