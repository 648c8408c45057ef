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
	// page reads one page of a listing, and returns where the next starts, if there is one.
	page   func(context.Context, *lookup, sdk.ListParams, *sdk.RangeQueryParams) (next *string, err error)
	get    func(ctx context.Context, l *lookup, id string) (payment, error)
	search func(ctx context.Context, l *lookup, query string) error
}

var (
	pageSize = new(int64(100))

	intents = &kind{
		page: func(ctx context.Context, l *lookup, at sdk.ListParams, span *sdk.RangeQueryParams) (*string, error) {
			return readPage(l, l.client.V1PaymentIntents.List(ctx, &sdk.PaymentIntentListParams{ListParams: at, CreatedRange: span,
				Expand: expand("data.latest_charge.balance_transaction")}))
		},
		get: getIntent,
		search: func(ctx context.Context, l *lookup, query string) error {
			hits := l.client.V1PaymentIntents.Search(ctx, &sdk.PaymentIntentSearchParams{SearchParams: sdk.SearchParams{Query: query, Limit: pageSize}})
			return readHits(ctx, l, hits, getIntent)
		},
	}
	charges = &kind{
		page: func(ctx context.Context, l *lookup, at sdk.ListParams, span *sdk.RangeQueryParams) (*string, error) {
			return readPage(l, l.client.V1Charges.List(ctx, &sdk.ChargeListParams{ListParams: at, CreatedRange: span,
				Expand: expand("data.balance_transaction")}))
		},
		get: getCharge,
		search: func(ctx context.Context, l *lookup, query string) error {
			hits := l.client.V1Charges.Search(ctx, &sdk.ChargeSearchParams{SearchParams: sdk.SearchParams{Query: query, Limit: pageSize}})
			return readHits(ctx, l, hits, getCharge)
		},
	}
	refunds = &kind{ // Stripe cannot search them
		page: func(ctx context.Context, l *lookup, at sdk.ListParams, span *sdk.RangeQueryParams) (*string, error) {
			return readPage(l, l.client.V1Refunds.List(ctx, &sdk.RefundListParams{ListParams: at, CreatedRange: span,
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

// list files every object in a span of time. It turns the pages itself, because
// stripe-go asks for ever after an empty page that says that there are more.
func (k *kind) list(ctx context.Context, l *lookup, span *sdk.RangeQueryParams) error {
	for at := (sdk.ListParams{Limit: pageSize}); ; {
		next, err := k.page(ctx, l, at, span)
		if err != nil || next == nil {
			return err
		}
		if *next == "" || at.StartingAfter != nil && *next == *at.StartingAfter {
			return errNoList
		}
		at.StartingAfter = next
	}
}

// readPage checks a page's form. stripe-go takes any JSON for a last page, and a
// gateway's {} must not read as no payments.
func readPage[T any](l *lookup, list *sdk.V1List[*T]) (next *string, err error) {
	if err := list.Err(); err != nil {
		return nil, err
	}
	var page struct {
		Data    []struct{} `json:"data"`
		HasMore *bool      `json:"has_more"`
	}
	res := list.LastResponse()
	if res == nil || json.Unmarshal(res.RawJSON, &page) != nil || page.Data == nil || page.HasMore == nil {
		return nil, errNoList
	}
	l.clock(res)
	var last payment
	for _, o := range list.Data() {
		last = paymentOf(o)
		l.file(last)
	}
	if *page.HasMore {
		next = &last.ID
	}
	return next, nil
}

// readHits fetches each hit afresh, because Search may show it as it used to be.
// One page is enough for the few actions of a search.
func readHits[T any](ctx context.Context, l *lookup, hits *sdk.V1SearchList[*T], get func(context.Context, *lookup, string) (payment, error)) (err error) {
	if err := hits.Err(); err != nil {
		return err
	}
	for _, o := range hits.Data() {
		if p := paymentOf(o); len(l.byTag[p.ref])+len(l.byTag[p.key]) > 0 {
			if p, err = get(ctx, l, p.ID); err != nil {
				return fmt.Errorf("a payment that Search found cannot be read: %s", plain(err).Error())
			}
			l.file(p)
		}
	}
	return nil
}
