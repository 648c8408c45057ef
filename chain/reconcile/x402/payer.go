// Package x402 pays by x402's "exact" scheme on EVM chains, in versions 1 and 2,
// and finds such a payment on its chain.
//
// Whoever holds a signed payment can settle it until it expires, and every signing
// makes another. So a [Payer] records the payment before it is sent, and the
// [Provider] frees a retry only when the chain shows that it can never settle.
// docs/agents/x402.md has the details.
package x402

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/internal/engine"
	"github.com/counterfoil/counterfoil/internal/format/syntax"
	"github.com/counterfoil/counterfoil/internal/format/wire"
	"github.com/counterfoil/counterfoil/internal/provider/evm"
	"github.com/counterfoil/counterfoil/internal/provider/rail"
	"github.com/counterfoil/counterfoil/internal/provider/x402"
	"github.com/counterfoil/counterfoil/internal/text"
	"github.com/counterfoil/counterfoil/receipt"
)

// A Payer pays for HTTP requests. The intent must be Tagged, with a Payment whose
// Provider is "x402", whose Currency is a CAIP-19 asset, and whose Payee and Payer
// are addresses.
type Payer struct {
	Log *chain.Log
	// Sign returns the payer's signature (for a plain account: r, s and v) over an
	// EIP-712 message. It gets the digest and, for a wallet that takes no bare
	// digest, the JSON for eth_signTypedData_v4.
	Sign func(ctx context.Context, digest [32]byte, typedData []byte) ([]byte, error)
	// Client defaults to [http.DefaultClient]. Redirects are never followed.
	Client *http.Client
}

// Pay sends req, and pays the seller's demand if that is just what the action may
// pay. It is for use inside [chain.Log.Do]. The result is the body of the reply.
//
// An error before the payment is recorded is a definite failure. A later one never
// is, whatever the seller says. A second call in one attempt sends the same payment.
func (p *Payer) Pay(ctx context.Context, answer chain.Answer, req *http.Request) (chain.Outcome, error) {
	if answer.Claim == "" {
		return chain.Outcome{}, errors.New("only a PROCEED can pay")
	}
	action, err := p.Log.Action(ctx, answer.Ref)
	if err != nil {
		return chain.Outcome{}, err
	}
	if action.Claim != answer.Claim || action.State != receipt.Pending {
		return chain.Outcome{}, errors.New("the attempt is over, so nothing more is sent")
	}
	payment, err := p.recorded(ctx, &action)
	if err != nil {
		return chain.Outcome{}, err
	}
	if payment == nil {
		var draft receipt.Receipt
		if draft, payment, err = p.prepare(ctx, &action, req); err != nil {
			return chain.Outcome{Code: "not_sent"}, chain.Failed(err)
		}
		if _, err := p.Log.Append(ctx, draft, payment.JSON); err != nil {
			return chain.Outcome{}, err
		}
	}
	reply, err := p.send(ctx, req, payment)
	if err != nil {
		return chain.Outcome{Code: "no_reply"}, err
	}
	return outcome(reply, payment)
}

// recorded returns the payment of the action's latest attempt, or nil.
func (p *Payer) recorded(ctx context.Context, a *receipt.Action) (*x402.Payload, error) {
	if a.Dispatch == nil {
		return nil, nil
	}
	history, err := p.Log.Receipts(ctx, a.Ref)
	for _, r := range history {
		if r.Dispatch != nil && r.Claim == a.Claim {
			body, err := p.Log.Body(ctx, a.Ref, r.Dispatch.Digest)
			if err != nil {
				return nil, err
			}
			return readDispatch(a, body)
		}
	}
	return nil, err
}

// prepare asks the seller its price, and signs a payment for it.
func (p *Payer) prepare(ctx context.Context, a *receipt.Action, req *http.Request) (draft receipt.Receipt, _ *x402.Payload, err error) {
	terms, err := x402.TermsOf(a)
	switch {
	case err != nil:
		return draft, nil, err
	case terms.Payer == nil || p.Sign == nil:
		return draft, nil, errors.New("the intent must name the payer's address, and the Payer needs Sign")
	case req.Body != nil && req.Body != http.NoBody && req.GetBody == nil:
		return draft, nil, errors.New("the request is sent twice, so its body needs GetBody")
	}
	unpaid, err := p.send(ctx, req, nil)
	if err != nil {
		return draft, nil, err
	} else if unpaid.Status != http.StatusPaymentRequired {
		return draft, nil, fmt.Errorf("the seller answered HTTP %d, and asked for no payment", unpaid.Status)
	}
	demand, err := x402.DemandIn(unpaid.Header, unpaid.Body)
	if err != nil {
		return draft, nil, err
	}
	offer, err := terms.Choose(demand)
	if err != nil {
		return draft, nil, err
	}
	now := (*engine.Log)(p.Log).Now()
	auth := &x402.Authorization{From: *terms.Payer, To: terms.Payee, Value: terms.Amount,
		ValidAfter: "0", ValidBefore: strconv.FormatInt(now.Unix()+offer.Seconds, 10)}
	_, _ = rand.Read(auth.Nonce[:]) // it never fails
	typed, err := offer.TypedData(auth)
	if err != nil {
		return draft, nil, err
	}
	signature, err := p.Sign(ctx, offer.Digest(auth), typed)
	if err != nil {
		return draft, nil, fmt.Errorf("signing the payment: %w", err)
	}
	payload, err := demand.Answer(offer, auth, signature)
	if err != nil {
		return draft, nil, err
	}
	return x402.Dispatch(a, a.Claim, payload, &x402.Demand{Offers: []x402.Offer{*offer}}, now)
}

// send sends a copy of req, with no payment but the one given.
func (p *Payer) send(ctx context.Context, req *http.Request, payment *x402.Payload) (_ *rail.Reply, err error) {
	req = req.Clone(ctx)
	if req.GetBody != nil {
		if req.Body, err = req.GetBody(); err != nil {
			return nil, err
		}
	}
	if req.Header == nil {
		req.Header = http.Header{}
	}
	req.Header.Del("X-PAYMENT")
	req.Header.Del("PAYMENT-SIGNATURE")
	if payment != nil {
		req.Header.Set(payment.Header())
	}
	client := *cmp.Or(p.Client, http.DefaultClient)
	client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	resp, err := client.Do(req)
	if err != nil {
		return nil, err
	}
	defer func() { _ = resp.Body.Close() }()
	body, err := text.ReadAll(resp.Body, syntax.MaxBody, "the seller's reply")
	return &rail.Reply{Status: resp.StatusCode, Header: resp.Header, Body: body}, err
}

// outcome is a success only if the seller both served the request and reports the
// payment settled. A payment that it calls failed may be on chain, or on its way.
func outcome(r *rail.Reply, payment *x402.Payload) (chain.Outcome, error) {
	var settlement struct {
		Success                  bool
		ErrorReason, Transaction string
	}
	_, unread := x402.Decode([]byte(cmp.Or(r.Header.Get("PAYMENT-RESPONSE"), r.Header.Get("X-PAYMENT-RESPONSE"))), &settlement)
	o := chain.Outcome{Result: r.Body}
	if unread != nil || !settlement.Success || r.Status/100 != 2 {
		o.Code = "unconfirmed"
		return o, fmt.Errorf("the seller answered HTTP %d without confirming both payment and service (%.100q)",
			r.Status, cmp.Or(settlement.ErrorReason, "no reason given"))
	}
	o.ProviderID = payment.ID()
	if hash := new(evm.Hash); hash.UnmarshalText([]byte(settlement.Transaction)) == nil {
		o.Confirmed.PaymentHash = hash.String()
	}
	return o, nil
}

// Dispatch checks a payment header that another x402 client made against what the
// claim authorized, and records it. Send the header only if the error is nil, and
// give providerID in the outcome. Recording one header twice is harmless.
//
// A header of version 1 does not name its token, so it needs demand: the body of
// the seller's 402.
func Dispatch(ctx context.Context, log *chain.Log, claim, header string, demand []byte) (providerID string, err error) {
	action, err := pending(ctx, log, strings.ToLower(strings.TrimSpace(claim)))
	if err != nil {
		return "", err
	}
	draft, payment, err := x402.DispatchHeader(&action, action.Claim, header, demand, (*engine.Log)(log).Now())
	if err != nil {
		return "", err
	}
	if _, err := log.Append(ctx, draft, payment.JSON); err != nil {
		return "", err
	}
	return payment.ID(), nil
}

// pending finds a claim's action by listing, which a service allows an agent's token.
func pending(ctx context.Context, log *chain.Log, claim string) (receipt.Action, error) {
	for a, err := range log.List(ctx, chain.Query{States: []receipt.Status{receipt.Pending}}) {
		if err != nil || a.Claim == claim {
			return a, err
		}
	}
	return receipt.Action{}, wire.Fault("bad_dispatch", "no pending attempt has the claim id %.64q; it may have been settled, or its lease may have ended", claim)
}
