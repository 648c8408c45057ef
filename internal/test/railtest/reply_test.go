package railtest

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/counterfoil/counterfoil/internal/provider/rail"
	"github.com/counterfoil/counterfoil/receipt"
)

// The stand-ins answer one request at a time, so they never give most of these.
func TestRepliesThatProveNothing(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		rail          string
		status, sends int
		body          string
	}{
		{"square", 400, 1, `{"errors":[{"code":"IDEMPOTENCY_KEY_REUSED"}]}`},
		{"square", 400, 2, `{"errors":[{"code":"REFUND_AMOUNT_INVALID"}]}`},
		{"square", 402, 1, `{"errors":[{"code":"CVV_FAILURE"}],"payment":{"id":"1","status":"APPROVED"}}`},
		{"square", 200, 1, `{"payment":{"id":"1","status":"NOVEL"}}`},
		{"square", 403, 1, `<html>`},
		{"paypal", 409, 1, `{"name":"RESOURCE_CONFLICT","details":[{"issue":"PREVIOUS_REQUEST_IN_PROGRESS"}]}`},
		{"paypal", 422, 1, `{"name":"UNPROCESSABLE_ENTITY","details":[{"issue":"DUPLICATE_REQUEST_ID"}]}`},
		{"paypal", 422, 2, `{"name":"UNPROCESSABLE_ENTITY","details":[{"issue":"ORDER_ALREADY_CAPTURED"}]}`},
		{"paypal", 201, 1, `{"id":"1","status":"COMPLETED","links":[{"rel":"self","href":"/v2/checkout/orders/1"}]}`},
		{"paypal", 201, 1, `{"id":"1","status":"COMPLETED","links":[{"rel":"self","href":"/v2/checkout/orders/1"}],` +
			`"purchase_units":[{"payments":{"captures":[{"status":"DECLINED"},{"status":"NOVEL"}]}}]}`},
		{"alpaca", 422, 2, `{"code":40010001,"message":"client_order_id must be unique"}`},
		{"alpaca", 200, 1, `{"id":"1","status":"novel"}`},
		{"resend", 409, 1, `{"name":"concurrent_idempotent_requests"}`},
		{"resend", 409, 1, `{"name":"invalid_idempotent_request"}`},
		{"resend", 200, 1, `{}`},
		{"idempotency-key", 409, 1, `{"code":"idempotency_in_flight"}`},
		{"idempotency-key", 422, 1, `{"code":"idempotency_conflict"}`},
		{"idempotency-key", 422, 1, `{"title":"Unprocessable"}`},
		{"idempotency-key", 202, 1, `{}`},
	} {
		r, err := rail.Builtin(c.rail)
		must(t, err)
		v := r.Sort(&rail.Reply{Status: c.status, Body: []byte(c.body)}, rail.Sent{Times: c.sends})
		if v.Status != receipt.Unknown || v.Exists != strings.Contains(c.body, "must be unique") {
			t.Errorf("%s %d %s: got %s, and exists is %t", c.rail, c.status, c.body, v.Status, v.Exists)
		}
	}
}

// On a trial log a request goes as it came, but for the address that PayPal's SDK puts before its path.
func TestPayPalOnATrial(t *testing.T) {
	r := newRig(t, "paypal")
	req := httptest.NewRequest(http.MethodPost, "/https://api-m.sandbox.paypal.com/v2/checkout/orders", nil)
	req.Header = http.Header{"Content-Type": {"application/json"}, "Prefer": {"return=representation"}}
	reply, err := r.client.Forward(t.Context(), req, []byte(writes[1].to("ann")))
	must(t, err)
	same(t, "the reply is in full", strings.Contains(string(reply.Body), "purchase_units"), true)
	r.books(writes[1].effect)
}
