package console

import (
	"strings"
	"testing"
	"time"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/receipt"
)

const usdc = "eip155:8453/erc20:0x833589fCD6eDb6E08f4c7C32D4f71b54bdA02913"

func TestPaidAndRefundedAreApartAndOnTheirDay(t *testing.T) {
	r := newRig(t)
	r.mandate(receipt.Mandate{ID: "shop", Agent: "bot", Currency: "GBP", Budget: "100000"})
	in := pay("bot", "pay", "order:1000", 20000, "GBP", "acme")
	r.log.Report(r.log.Expect(in, chain.Proceed), receipt.Failed)
	r.log.Advance(24 * time.Hour) // it is paid on the day of its retry
	claim := r.log.Expect(in, chain.Proceed)
	r.log.Report(claim, receipt.Succeeded)
	r.log.Advance(24 * time.Hour)
	refund := pay("bot", "refund", "order:1000", 20000, "GBP", "acme")
	refund.Reverses = claim.Ref
	back := r.paid(refund)
	p := r.as("audit")
	for _, path := range []string{"/overview", "/agent?name=bot"} {
		r.wantInOrder(p.get(200, path), "Paid", "<b>£200.00</b>", "£200.00 refunded")
	}
	r.wantInOrder(p.get(200, "/overview"), "<dt>24 May</dt><dd>£200.00 paid</dd><dt>25 May</dt><dd>£0.00 paid, £200.00 refunded", "£600.00 left", "£200.00 paid and £200.00 refunded")
	r.wantInOrder(p.get(200, "/actions/"+back.Ref), "Refund of £200.00")

	r.log.Report(claim, receipt.Failed) // a dispute takes it out of the books again
	r.wantInOrder(p.get(200, "/overview"), "Paid in all<b>None</b>", "£200.00 refunded")
}

func TestATokenIsShownOnce(t *testing.T) {
	r := newRig(t)
	r.paid(pay("bot", "pay", "call:1000", 50_000_000, usdc, "api"))
	r.paid(pay("bot", "pay", "call:1001", 6_100_000, strings.ToLower(usdc), "api"))
	a := r.unknown(pay("bot", "pay", "call:1002", 1_250_000, usdc, "api"))
	p := r.as("audit")
	for path, want := range map[string]string{"/overview": "in all<b>56.10 USDC</b></li>", "/": "1.25 USDC", "/actions": "6.10 USDC", "/actions/" + a.Ref: "1.25 USDC to api"} {
		if page := p.get(200, path); !strings.Contains(page, want) || strings.Contains(page, "units") || strings.Count(page, "<figure>") > 1 {
			t.Errorf("%s lacks %q, or shows units:\n%s", path, want, page)
		}
	}
}

func TestHeldIsShownAsHeld(t *testing.T) {
	r := newRig(t)
	r.mandate(receipt.Mandate{ID: "daily", Agent: "bot", Currency: "USD", Period: "day", PeriodBudget: "50000"})
	r.unknown(pay("bot", "pay", "order:0999", 700, "USD", "acme")) // which is yesterday's
	r.log.Advance(24 * time.Hour)
	r.paid(pay("bot", "pay", "order:1000", 10000, "USD", "acme"))
	r.unknown(pay("bot", "pay", "order:1001", 25000, "USD", "acme"))
	for _, path := range []string{"/overview", "/mandates", "/mandate?id=daily", "/agent?name=bot"} {
		r.wantInOrder(r.as("audit").get(200, path), "$100.00 of $500.00 today", "$250.00 held, $150.00 left")
	}
}
