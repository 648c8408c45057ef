package stripe

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"reflect"
	"strings"

	sdk "github.com/stripe/stripe-go/v85"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/internal/provider/rail"
	"github.com/counterfoil/counterfoil/internal/provider/sends"
	"github.com/counterfoil/counterfoil/receipt"
)

// Send creates a PaymentIntent, a Charge or a Refund under a claim, and returns what the function
// given to [chain.Log.Do] should. It sets the idempotency key and the tag on params, so the intent
// may be Tagged. It sorts an error into failed, declined or unknown. A payment that Stripe has not
// finished is unknown too. The outcome's Status is always set, for [chain.Log.Settle].
//
// The result is {"id":…,"status":…}: the whole object holds a client secret.
func Send[P interface {
	AddMetadata(key, value string)
	SetIdempotencyKey(key string)
}, T *sdk.PaymentIntent | *sdk.Charge | *sdk.Refund](
	ctx context.Context, answer chain.Answer, params P, create func(context.Context, P) (T, error),
) (chain.Outcome, error) {
	return send(ctx, answer, params, create)
}

// SendOut is [Send] for a Transfer or a Payout.
func SendOut[P interface {
	AddMetadata(key, value string)
	SetIdempotencyKey(key string)
}, T *sdk.Transfer | *sdk.Payout](
	ctx context.Context, answer chain.Answer, params P, create func(context.Context, P) (T, error),
) (chain.Outcome, error) {
	return send(ctx, answer, params, create)
}

type taggable interface {
	AddMetadata(key, value string)
	SetIdempotencyKey(key string)
}

func send[P taggable, T any](ctx context.Context, answer chain.Answer, params P, create func(context.Context, P) (T, error)) (chain.Outcome, error) {
	if answer.Status != chain.Proceed {
		return chain.Outcome{}, fmt.Errorf("nothing was sent to Stripe: the answer is %q, not PROCEED", string(answer.Status))
	}
	r := table()
	params.SetIdempotencyKey(answer.IdempotencyKey)
	params.AddMetadata(metadataKey(r.Tag.Ref), answer.Ref)
	params.AddMetadata(metadataKey(r.Tag.Key), answer.FirstKey)
	var sent sends.Counter
	created, err := create(sent.Watch(ctx), params)
	reply := errorReply(err)
	if err == nil {
		reply = objectReply(created)
	}
	o := r.Sort(reply, rail.Sent{Times: sent.Times(), Retry: answer.Attempt > 1}).Outcome
	if reply == nil {
		o.Reason = "" // the error says more
	}
	if err == nil && o.Status != receipt.Succeeded {
		err = errors.New(o.Reason)
	}
	switch o.Status {
	case receipt.Succeeded:
		var brief struct {
			ID     string `json:"id"`
			Status string `json:"status,omitzero"`
		}
		if err = json.Unmarshal(o.Result, &brief); err == nil {
			o.Result, err = json.Marshal(brief)
		}
	case receipt.Failed:
		err = chain.Failed(err)
	case receipt.Declined:
		err = chain.Declined(err)
	}
	return o, err
}

func metadataKey(path string) string { return strings.TrimPrefix(path, "metadata.") }

// objectReply returns the reply that an object was read from, or writes one for an
// object that the caller made.
func objectReply(object any) *rail.Reply {
	if v := reflect.ValueOf(object); !v.IsNil() {
		if res := v.Elem().FieldByName("APIResource").Interface().(sdk.APIResource).LastResponse; res != nil {
			return &rail.Reply{Status: http.StatusOK, Body: res.RawJSON}
		}
	}
	body, _ := json.Marshal(object) // without it, the outcome is unknown
	return &rail.Reply{Status: http.StatusOK, Body: body}
}
