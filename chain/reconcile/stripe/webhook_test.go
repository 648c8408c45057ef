package stripe_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/stripe/stripe-go/v85/webhook"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/chain/reconcile"
	"github.com/counterfoil/counterfoil/chain/reconcile/stripe"
	"github.com/counterfoil/counterfoil/internal/test/logtest"
	"github.com/counterfoil/counterfoil/internal/test/stripetest"
	"github.com/counterfoil/counterfoil/receipt"
)

func TestWebhook(t *testing.T) {
	t.Parallel()
	log := logtest.New(t)
	fake := stripetest.New(t, log.Now)
	client := stripetest.Client(fake.URL)
	handler := stripe.Webhook(reconcile.New(stripe.Provider(client)), log.Log, "", "whsec_old", "whsec_new")
	fake.Fail(stripetest.Processing)
	answer, _ := log.Do(t.Context(), logtest.Payment("a", "5"), func(ctx context.Context, a chain.Answer) (chain.Outcome, error) {
		return sendIntent(ctx, a, 5, client.V1PaymentIntents.Create)
	})
	event := func(kind, ref string) string {
		return fmt.Sprintf(`{"type":%q,"data":{"object":{"id":"pi_0","metadata":{"counterfoil_action_ref":%q}}}}`, kind, ref)
	}
	deliver := func(payload, secret string, age time.Duration, status int, state receipt.Status) {
		t.Helper()
		signed := webhook.GenerateTestSignedPayload(&webhook.UnsignedPayload{Payload: []byte(payload), Secret: secret, Timestamp: time.Now().Add(-age)})
		req, w := httptest.NewRequest(http.MethodPost, "/", strings.NewReader(payload)), httptest.NewRecorder()
		req.Header.Set("Stripe-Signature", signed.Header)
		if handler.ServeHTTP(w, req); w.Code != status || log.Current(answer.Ref).State != state {
			t.Fatalf("got %d and %s, want %d and %s", w.Code, log.Current(answer.Ref).State, status, state)
		}
	}
	succeeded := event("payment_intent.succeeded", answer.Ref)
	deliver(succeeded, "whsec_new", 0, 200, receipt.Unknown) // the books do not say so yet
	log.Advance(time.Hour)
	deliver(succeeded, "whsec_wrong", 0, 400, receipt.Unknown)
	deliver(succeeded, "", 0, 400, receipt.Unknown)
	deliver(succeeded, "whsec_new", time.Hour, 400, receipt.Unknown)
	deliver(event("payment_intent.succeeded", strings.Repeat("0", 64)), "whsec_new", 0, 200, receipt.Unknown)

	fake.Lock()
	fake.Intercept = func(w http.ResponseWriter, r *http.Request) bool {
		if r.URL.Path != "/v1/charges" {
			return false
		}
		fake.Intercept = nil
		w.WriteHeader(http.StatusBadGateway)
		return true
	}
	fake.Unlock()
	deliver(succeeded, "whsec_new", 0, 503, receipt.Unknown)
	deliver(succeeded, "whsec_old", 0, 200, receipt.Succeeded)

	before := log.Verified().Receipts
	deliver(succeeded, "whsec_new", 0, 200, receipt.Succeeded)
	deliver(event("payment_intent.payment_failed", answer.Ref), "whsec_new", 0, 200, receipt.Succeeded)
	if log.Verified().Receipts != before {
		t.Error("a repeated or late event left a receipt")
	}
	fake.Add(stripetest.Object{Kind: stripetest.Refunds, Amount: 5, Reverses: "pi_1"})
	deliver(`{"type":"refund.created","data":{"object":{"id":"re_2","payment_intent":"pi_1"}}}`, "whsec_new", 0, 200, receipt.Disputed)
}
