// Package stripe sends payments to Stripe under a claim, and finds them again.
// Import it under another name beside stripe-go, as the example does.
//
// The log keeps amounts in ISO 4217 minor units. Stripe's are the same but for ISK,
// UGX and MGA; [Amount] converts.
package stripe

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"

	sdk "github.com/stripe/stripe-go/v85"

	"github.com/counterfoil/counterfoil/chain/reconcile"
	"github.com/counterfoil/counterfoil/internal/provider/lookup"
	"github.com/counterfoil/counterfoil/internal/provider/rail"
)

const name = "stripe"

// table returns what is known of Stripe's API, which the gateway and the clients share.
func table() *rail.Rail {
	r, err := rail.Builtin(name)
	if err != nil {
		panic(err) // it is compiled in, and tested
	}
	return r
}

// Provider reads the account that the client reads, and its connected accounts. That
// must be the account and the mode that the payments went to: any other holds none.
//
// Stripe promises no flight time. The default allows 15 minutes.
func Provider(client *sdk.Client) reconcile.Provider {
	return lookup.Over(table(), func(ctx context.Context, target string, header http.Header) (_ *rail.Reply, err error) {
		// Lists are read in goroutines of their own, where the reconciler cannot recover.
		defer func() {
			if cause := recover(); cause != nil {
				err = fmt.Errorf("panic: %v", cause)
			}
		}()
		var read sdk.APIResource
		path, query, _ := strings.Cut(target, "?")
		// Every service of a client has the same backend and key.
		service := client.V1Charges
		err = service.B.CallRaw(http.MethodGet, path, service.Key, []byte(query), &sdk.Params{Context: ctx, Headers: header}, &read)
		if reply := errorReply(err); reply != nil {
			return reply, nil
		} else if err != nil {
			return nil, err
		} else if read.LastResponse == nil {
			return nil, errors.New("the client's backend does not give the reply")
		}
		return &rail.Reply{Status: read.LastResponse.StatusCode, Header: read.LastResponse.Header, Body: read.LastResponse.RawJSON}, nil
	})
}

// errorReply returns the reply that an error of stripe-go's was made from, or nil.
func errorReply(err error) *rail.Reply {
	if e, answered := errors.AsType[*sdk.V2RawError](err); answered {
		return &rail.Reply{Status: e.HTTPStatusCode}
	}
	e, answered := errors.AsType[*sdk.Error](err)
	if !answered {
		return nil
	}
	if res := e.LastResponse; res != nil {
		return &rail.Reply{Status: e.HTTPStatusCode, Header: res.Header, Body: res.RawJSON}
	}
	body, _ := json.Marshal(map[string]any{"error": e}) // it was read from JSON
	return &rail.Reply{Status: e.HTTPStatusCode, Body: body}
}

// Amount converts an amount in ISO 4217 minor units, such as an answer's, to what
// Stripe's API takes: "5000" ISK is 500000.
func Amount(minor, currency string) (int64, error) {
	own, ok := table().Spell(minor, currency)
	n, err := strconv.ParseInt(own, 10, 64)
	if !ok || err != nil {
		return 0, fmt.Errorf("%.40q is not an amount of %.20s that Stripe can take", minor, currency)
	}
	return n, nil
}
