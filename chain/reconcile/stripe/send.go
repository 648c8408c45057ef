package stripe

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"

	sdk "github.com/stripe/stripe-go/v85"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/chain/reconcile"
	"github.com/counterfoil/counterfoil/internal/provider/sends"
	"github.com/counterfoil/counterfoil/receipt"
)

// Send creates a PaymentIntent, a Charge or a Refund under a claim, and returns
// what the function given to [chain.Log.Do] should. It sets the idempotency key and
// the tag on params, so the intent may be Tagged. It sorts an error into failed,
// declined or unknown; so is a payment that Stripe has not finished unknown.
//
// The result is {"id":…,"status":…}: the whole object holds a client secret.
func Send[P interface {
	AddMetadata(key, value string)
	SetIdempotencyKey(key string)
}, T *sdk.PaymentIntent | *sdk.Charge | *sdk.Refund](
	ctx context.Context, answer chain.Answer, params P, create func(context.Context, P) (T, error),
) (chain.Outcome, error) {
	if answer.Status != chain.Proceed {
		return chain.Outcome{}, fmt.Errorf("nothing was sent to Stripe: the answer is %q, not PROCEED", string(answer.Status))
	}
	params.SetIdempotencyKey(answer.IdempotencyKey)
	params.AddMetadata(refTag, answer.Ref)
	params.AddMetadata(keyTag, answer.FirstKey)
	var sent sends.Counter
	created, err := create(sent.Watch(ctx), params)
	if err != nil {
		return sortError(err, &sent)
	}
	r := paymentOf(created).Record
	o := chain.Outcome{ProviderID: r.ID}
	switch r.State {
	case receipt.Succeeded:
		o.Status, o.Confirmed = receipt.Succeeded, r.Confirmed
		o.Result, err = json.Marshal(map[string]string{"id": r.ID, "status": r.ProviderStatus})
		return o, err
	case receipt.Failed:
		o.Status = receipt.Declined
		return o, chain.Declined(fmt.Errorf("%s has the status %q", r.ID, r.ProviderStatus))
	}
	o.Status = receipt.Unknown
	return o, fmt.Errorf("%s is not finished: it has the status %q", r.ID, r.ProviderStatus)
}

// sortError also sets the outcome's Status, for callers of [chain.Log.Settle].
func sortError(err error, sent *sends.Counter) (chain.Outcome, error) {
	e, answered := errors.AsType[*sdk.Error](err)
	if !answered {
		if sent.None() {
			return chain.Outcome{Status: receipt.Failed}, chain.Failed(err)
		}
		return chain.Outcome{Status: receipt.Unknown}, err
	}
	o := chain.Outcome{Status: receipt.Unknown, Code: string(e.Code), Reason: fmt.Sprintf("Stripe answered %d: %s", e.HTTPStatusCode, e.Msg)}
	if e.PaymentIntent != nil {
		o.ProviderID = e.PaymentIntent.ID
	}
	replayed := e.LastResponse != nil && e.LastResponse.Header.Get("Idempotent-Replayed") == "true"
	switch status := e.HTTPStatusCode; {
	case status >= http.StatusInternalServerError:
		o.Code = reconcile.Stored500
	case status == http.StatusConflict || e.Type == sdk.ErrorTypeIdempotency:
		// Another request has the key, and may have paid.
	case status == http.StatusPaymentRequired || replayed:
		// This is the key's stored answer, so it speaks for every request under it.
		o.Status, err = receipt.Declined, chain.Declined(err)
	case sent.One() && (status == http.StatusBadRequest || status == http.StatusUnauthorized || status == http.StatusForbidden ||
		status == http.StatusNotFound || status == http.StatusTooManyRequests):
		o.Status, err = receipt.Failed, chain.Failed(err)
	}
	return o, err
}
