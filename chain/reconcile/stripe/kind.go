package stripe

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	sdk "github.com/stripe/stripe-go/v85"
)

// A kind is how to read one type of Stripe's objects.
type kind struct {
	list   func(context.Context, *lookup, *sdk.RangeQueryParams) error
	get    func(ctx context.Context, l *lookup, id string) (payment, error)
	search func(ctx context.Context, l *lookup, query string) error
}

var (
	pageOf100 = sdk.ListParams{Limit: new(int64(100))}

	intents = &kind{
		list: func(ctx context.Context, l *lookup, span *sdk.RangeQueryParams) error {
			return readList(ctx, l, l.client.V1PaymentIntents.List(ctx, &sdk.PaymentIntentListParams{ListParams: pageOf100, CreatedRange: span,
				Expand: expand("data.latest_charge.balance_transaction")}))
		},
		get: getIntent,
		search: func(ctx context.Context, l *lookup, query string) error {
			hits := l.client.V1PaymentIntents.Search(ctx, &sdk.PaymentIntentSearchParams{SearchParams: sdk.SearchParams{Query: query}})
			return readHits(ctx, l, hits.All(ctx), getIntent)
		},
	}
	charges = &kind{
		list: func(ctx context.Context, l *lookup, span *sdk.RangeQueryParams) error {
			return readList(ctx, l, l.client.V1Charges.List(ctx, &sdk.ChargeListParams{ListParams: pageOf100, CreatedRange: span,
				Expand: expand("data.balance_transaction")}))
		},
		get: getCharge,
		search: func(ctx context.Context, l *lookup, query string) error {
			hits := l.client.V1Charges.Search(ctx, &sdk.ChargeSearchParams{SearchParams: sdk.SearchParams{Query: query}})
			return readHits(ctx, l, hits.All(ctx), getCharge)
		},
	}
	refunds = &kind{ // Stripe cannot search them
		list: func(ctx context.Context, l *lookup, span *sdk.RangeQueryParams) error {
			return readList(ctx, l, l.client.V1Refunds.List(ctx, &sdk.RefundListParams{ListParams: pageOf100, CreatedRange: span,
				Expand: expand("data.balance_transaction")}))
		},
		get: func(ctx context.Context, l *lookup, id string) (payment, error) {
			o, err := l.client.V1Refunds.Retrieve(ctx, id, &sdk.RefundRetrieveParams{Expand: expand("balance_transaction")})
			return l.got(id, o, err)
		},
	}
)

// kindOf returns nil for an id that is not one of Stripe's.
func kindOf(id string) *kind {
	prefix, _, _ := strings.Cut(id, "_")
	return map[string]*kind{"pi": intents, "ch": charges, "py": charges, "re": refunds, "pyr": refunds}[prefix]
}

func expand(path string) []*string { return []*string{&path} }

func getIntent(ctx context.Context, l *lookup, id string) (payment, error) {
	o, err := l.client.V1PaymentIntents.Retrieve(ctx, id, &sdk.PaymentIntentRetrieveParams{Expand: expand("latest_charge.balance_transaction")})
	return l.got(id, o, err)
}

func getCharge(ctx context.Context, l *lookup, id string) (payment, error) {
	o, err := l.client.V1Charges.Retrieve(ctx, id, &sdk.ChargeRetrieveParams{Expand: expand("balance_transaction")})
	return l.got(id, o, err)
}

func (l *lookup) got(id string, object any, err error) (payment, error) {
	if err != nil {
		return payment{}, err
	}
	p := paymentOf(object)
	if p.ID != id {
		return payment{}, fmt.Errorf("asked for %s, it gave %.80q", id, p.ID)
	}
	return p, nil
}

var errNoList = errors.New("its reply is not a page of a list")

// readList files every object of a listing. stripe-go takes any JSON for the last
// page, so that page is checked: a gateway's {} must not read as no payments.
func readList[T any](ctx context.Context, l *lookup, list *sdk.V1List[*T]) error {
	l.clock(list.LastResponse())
	for o, err := range list.All(ctx) {
		if err != nil {
			return err
		}
		l.file(paymentOf(o))
	}
	var last struct {
		Data    []struct{} `json:"data"`
		HasMore *bool      `json:"has_more"`
	}
	if res := list.LastResponse(); res == nil || json.Unmarshal(res.RawJSON, &last) != nil || last.Data == nil || last.HasMore == nil {
		return errNoList
	}
	return nil
}

// readHits fetches each hit afresh, because Search may show it as it used to be.
func readHits[T any](ctx context.Context, l *lookup, hits sdk.Seq2[*T, error], get func(context.Context, *lookup, string) (payment, error)) error {
	for o, err := range hits {
		if err != nil {
			return err
		}
		if p := paymentOf(o); len(l.byTag[p.ref])+len(l.byTag[p.key]) > 0 {
			if p, err = get(ctx, l, p.ID); err != nil {
				return fmt.Errorf("a payment that Search found cannot be read: %s", plain(err).Error())
			}
			l.file(p)
		}
	}
	return nil
}
