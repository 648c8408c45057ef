package railtest

import (
	"os"
	"os/exec"
	"testing"
)

// runSDK runs a script of testdata with no proxy and no key in its environment. The
// script prints a line for each write, so any more writes are the SDK's own retries.
func runSDK(r *rig, lines ...string) {
	modules := os.Getenv("COUNTERFOIL_RAIL_SDKS")
	if modules == "" {
		r.t.Skip("COUNTERFOIL_RAIL_SDKS is not set")
	}
	cmd := exec.Command("node", "testdata/"+r.rail.Name+".cjs", r.url, r.token)
	cmd.Env, cmd.Stderr = []string{"HOME=" + r.t.TempDir(), "NODE_PATH=" + modules}, r.t.Output()
	out, err := cmd.Output()
	must(r.t, err)
	want := ""
	for _, line := range lines {
		want += line + "\n"
	}
	same(r.t, "the transcript", string(out), want)
	same(r.t, "writes to the gateway", int(r.writes.Load()), len(lines))
}

func TestSquaresSDK(t *testing.T) {
	r := newRig(t, "square")
	r.budget("10000")
	r.Fail(ReplyLost, RequestLost, None, OutageAfter)
	runSDK(r, "COMPLETED 4200", "the same", "400 conflict: Counterfoil CONFLICT", "COMPLETED 1000", "the same",
		"403 over_limit: Counterfoil DENIED", "409 unresolved: Counterfoil UNKNOWN")
	r.books("payment 4200", "refund 1000", "payment 100")
}

func TestPayPalsSDK(t *testing.T) {
	r := newRig(t, "paypal")
	r.budget("10000")
	r.Fail(ReplyLost, None, ErrorAfter, RequestLost, None, OutageAfter)
	runSDK(r, "CREATED", "the same", "COMPLETED", "the same", "COMPLETED 10.00", "the same", "422 conflict: Counterfoil CONFLICT",
		"422 over_limit: Counterfoil DENIED", "409 unresolved: Counterfoil UNKNOWN")
	r.books("capture 42.00", "refund 10.00", "refund 1.00")
}

func TestAlpacasSDK(t *testing.T) {
	r := newRig(t, "alpaca")
	r.budget("10000")
	r.Fail(ReplyLost, RequestLost, None, OutageAfter)
	runSDK(r, "accepted may-1, found by that id", "the same", "422 Counterfoil CONFLICT", "accepted 2", "the same",
		"403 Counterfoil DENIED", "403 Counterfoil DENIED", "409 Counterfoil UNKNOWN")
	r.books("buy SPY $42", "buy QQQ 2", "buy DIA $1")
}

func TestResendsSDK(t *testing.T) {
	r := newRig(t, "resend")
	r.Fail(ReplyLost, None, ErrorAfter, None, RequestLost, None, OutageAfter)
	runSDK(r, "sent", "the same", "400 conflict: Counterfoil CONFLICT", "sent", "sent 2", "the same",
		"403 unlisted: Counterfoil DENIED", "409 unresolved: Counterfoil UNKNOWN")
	r.books("mail Your order", "mail Your parcel", "mail News", "mail News", "mail Lost")
}
