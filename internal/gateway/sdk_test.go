package gateway

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"testing"

	sdk "github.com/stripe/stripe-go/v85"

	"github.com/counterfoil/counterfoil/internal/test/stripetest"
	"github.com/counterfoil/counterfoil/receipt"
)

// Each SDK makes the same calls: a payment whose reply is lost and its repeat, the same in
// other words, a refund whose request is lost and its repeat, a payment that gets a 500,
// one past the budget, and a read.
const sdkTranscript = `succeeded true true
400 conflict CONFLICT
4200 true
409 unresolved UNKNOWN
403 over_limit DENIED
4200
`

func runSDK(t *testing.T, run func(r *rig) string) {
	r := newRig(t)
	r.mandate(receipt.Mandate{Budget: "10000"})
	r.provider.Fail(stripetest.ReplyLost, stripetest.Dropped, stripetest.None, stripetest.Stored500)
	same(t, "the transcript", run(r), sdkTranscript)
	r.paid(2)
	r.stop()
	same(t, "calls to the gateway, of which the SDK retried none", strings.Count(r.lines.String(), `"route":"gateway"`), 8)
}

func needed(t *testing.T, variable string) string {
	if os.Getenv(variable) == "" {
		t.Skip(variable + " is not set")
	}
	return os.Getenv(variable)
}

// output runs a script with no proxy and no key in its environment.
func output(t *testing.T, program string, args ...string) string {
	cmd := exec.Command(program, args...)
	cmd.Env, cmd.Stderr = []string{"HOME=" + t.TempDir()}, t.Output()
	out, err := cmd.Output()
	must(t, err)
	return string(out)
}

func TestStripesSDKForNode(t *testing.T) {
	modules := needed(t, "COUNTERFOIL_STRIPE_NODE")
	runSDK(t, func(r *rig) string { return output(t, "node", "testdata/pay_stripe.mjs", modules, r.url, r.secret) })
}

func TestStripesSDKForPython(t *testing.T) {
	python := needed(t, "COUNTERFOIL_STRIPE_PYTHON")
	runSDK(t, func(r *rig) string { return output(t, python, "testdata/pay_stripe.py", r.url, r.secret) })
}

func TestStripesSDKForGo(t *testing.T) {
	runSDK(t, func(r *rig) (transcript string) {
		dial := func(ctx context.Context, network, address string) (net.Conn, error) {
			if "http://"+address != r.url {
				return nil, errors.New("the SDK does not point at the gateway")
			}
			return new(net.Dialer).DialContext(ctx, network, address)
		}
		ctx, client := context.Background(), sdk.NewClient(r.secret, sdk.WithBackends(sdk.NewBackendsWithConfig(&sdk.BackendConfig{URL: &r.url,
			HTTPClient: &http.Client{Transport: &http.Transport{DialContext: dial}}, EnableTelemetry: new(false), LeveledLogger: &sdk.LeveledLogger{}})))
		pay := func(amount int64, customer string, description *string) (*sdk.PaymentIntent, error) {
			return client.V1PaymentIntents.Create(ctx, &sdk.PaymentIntentCreateParams{Amount: &amount, Currency: new("usd"), Confirm: new(true),
				Customer: &customer, Description: description})
		}
		fail := func(_ *sdk.PaymentIntent, err error) {
			if e, ok := errors.AsType[*sdk.Error](err); ok {
				transcript += fmt.Sprintln(e.HTTPStatusCode, e.Code, e.LastResponse.Header.Get(statusHeader))
			}
		}
		paid, err := pay(4200, "cus_1", nil)
		must(t, err)
		again, err := pay(4200, "cus_1", nil)
		must(t, err)
		transcript += fmt.Sprintln(paid.Status, again.ID == paid.ID, again.ClientSecret == paid.ClientSecret)
		fail(pay(4200, "cus_1", new("in other words")))
		refund, err := client.V1Refunds.Create(ctx, &sdk.RefundCreateParams{PaymentIntent: &paid.ID})
		must(t, err)
		repeated, err := client.V1Refunds.Create(ctx, &sdk.RefundCreateParams{PaymentIntent: &paid.ID})
		must(t, err)
		transcript += fmt.Sprintln(refund.Amount, repeated.ID == refund.ID)
		fail(pay(100, "cus_1", nil))
		fail(pay(1000000, "cus_2", nil))
		read, err := client.V1PaymentIntents.Retrieve(ctx, paid.ID, nil)
		must(t, err)
		return transcript + fmt.Sprintln(read.Amount)
	})
}
