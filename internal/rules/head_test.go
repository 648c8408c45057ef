package rules

import (
	"testing"

	"github.com/counterfoil/counterfoil/receipt"
)

// Version 0.1 refuses a log whose head begins with a layout above 1.
func TestAnOldWriterIsKeptFromWhatItCouldPayTwice(t *testing.T) {
	gated, renamed := invoice(2), invoice(2)
	gated.Intent.Type, gated.Intent.Scope = "stripe.transfer", "rail://stripe/acct_1#7"
	renamed.Context.Step = FormerStep + "0f"
	for name, r := range map[string]receipt.Receipt{"a gateway's action": gated, "a renamed call": renamed} {
		w := newWriter(t)
		for i, r := range []receipt.Receipt{invoice(10), r, invoice(20)} {
			_, e := w.claim(r)
			w.settle(e, receipt.Succeeded, "")
			w.commit()
			w.restart()
			if got, want := int(w.store[headKey][0]), min(i+1, 2); got != want {
				t.Errorf("%s: after %d actions the layout is %d, want %d", name, i+1, got, want)
			}
		}
	}
}
