package wallet

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/counterfoil/counterfoil/chain"
	payer "github.com/counterfoil/counterfoil/chain/reconcile/x402"
	"github.com/counterfoil/counterfoil/internal/engine"
	"github.com/counterfoil/counterfoil/internal/provider/rail"
	"github.com/counterfoil/counterfoil/internal/provider/x402"
	"github.com/counterfoil/counterfoil/receipt"
)

// sendPauses come before each send. All carry the one payment, which can settle only once.
var sendPauses = [...]time.Duration{0, 250 * time.Millisecond, time.Second}

// A purchase is a request for which the seller has asked to be paid.
type purchase struct {
	*wallet
	request *http.Request
	meaning *rail.Request
	// unpaid is the seller's 402, and demand is what that says.
	unpaid *rail.Reply
	demand *x402.Demand
	// mandate is the one that the agent named, if any.
	mandate string

	log *chain.Log
	// paid is the reply to the latest send, if one came.
	paid *http.Response
}

// price takes up an offer in a token for which the agent has had a mandate. The seller
// names the price, so without one it could have the whole wallet. Whether the mandate
// allows this payment is for the claim to say.
func (p *purchase) price(ctx context.Context, log *chain.Log, agent string) error {
	// Each agent needs its own goods, so only an id makes two agents' purchases one.
	p.log, p.meaning.Parties = log, append(p.meaning.Parties, agent)
	if trial, err := (*engine.Log)(log).Trial(ctx); err != nil {
		return err
	} else if trial {
		return refusal(rail.Denied, "trial", errors.New("a trial log enforces no mandate, so the wallet does not pay on one"))
	}
	now, why := (*engine.Log)(log).Now(), fmt.Errorf("the seller wants %s, and this agent has no mandate in that currency", p.demand.Offers[0].Asset)
	code := "no_mandate"
	for account, err := range log.Mandates(ctx) {
		if err != nil {
			return err
		}
		m := &account.Mandate
		asset, unfit := x402.ParseAsset(m.Currency)
		if m.Agent != agent || cmp.Or(p.mandate, m.ID) != m.ID || unfit != nil {
			continue
		}
		for _, offer := range p.demand.Offers {
			if offer.Asset != asset {
				continue
			} else if err := offer.Check(); err != nil {
				code, why = "unpayable", err
				continue
			}
			payee, listed := spelledAs(m.Payees, offer.PayTo.String())
			from, _ := spelledAs(m.Payers, p.key.Address().String())
			payment := &receipt.Payment{Provider: x402.Provider, Amount: offer.Amount, Currency: m.Currency, Payee: payee, Payer: from}
			if listed && !account.Revoked && account.EndedBy == "" && !now.Before(m.Starts) && (m.Expires.IsZero() || now.Before(m.Expires)) {
				p.meaning.Payment = payment
				return nil
			}
			// This one will be denied, but a retry of what it once allowed is still replayed.
			p.meaning.Payment = cmp.Or(p.meaning.Payment, payment)
		}
	}
	if p.meaning.Payment == nil {
		return refusal(rail.Denied, code, why)
	}
	return nil
}

// spelledAs returns an address in the letter case of a mandate's list, which is
// matched exactly. An empty list allows any.
func spelledAs(list []string, address string) (_ string, allowed bool) {
	for _, listed := range list {
		if strings.EqualFold(listed, address) {
			return listed, true
		}
	}
	return address, len(list) == 0
}

// RoundTrip gives the payer the 402 that was claimed for, since a seller may name another
// payee each time, and sends only the request that has the payment.
func (p *purchase) RoundTrip(req *http.Request) (_ *http.Response, err error) {
	if req.Header.Get("Payment-Signature")+req.Header.Get("X-Payment") == "" {
		return asResponse(p.unpaid), nil
	}
	p.paid, err = p.transport.RoundTrip(req)
	return p.paid, err
}

// send signs a payment, records it, and sends it until the seller answers.
func (p *purchase) send(ctx context.Context, answer chain.Answer, _ int) (_ *rail.Reply, v rail.Verdict) {
	pay := payer.Payer{Log: p.log, Client: &http.Client{Transport: p},
		Sign: func(_ context.Context, digest [32]byte, _ []byte) ([]byte, error) { return p.key.Sign(digest), nil }}
	var err error
	for _, pause := range sendPauses {
		time.Sleep(pause)
		p.paid = nil
		if v.Outcome, err = pay.Pay(ctx, answer, p.request); v.Code != "no_reply" && (p.paid == nil || p.paid.StatusCode < 500) {
			break
		}
	}
	body := v.Result
	if v.Status, v.Result = receipt.Succeeded, nil; err != nil {
		v.Status, v.Reason = receipt.Unknown, err.Error()
	}
	if v.Code == "not_sent" {
		v.Status = receipt.Failed
	}
	if p.paid == nil || v.Code == "no_reply" || p.paid.StatusCode/100 != 2 {
		return nil, v
	}
	// Goods that came with no word of the payment are still the agent's. The chain will tell.
	reply := relayed(p.paid.StatusCode, p.paid.Header, body)
	var stored bytes.Buffer
	_ = asResponse(reply).Write(&stored) //nolint:bodyclose // both ends are memory
	v.Result, v.Exists = stored.Bytes(), err != nil
	return reply, v
}

func asResponse(r *rail.Reply) *http.Response {
	return &http.Response{StatusCode: r.Status, ProtoMajor: 1, ProtoMinor: 1, Header: r.Header,
		Body: io.NopCloser(bytes.NewReader(r.Body)), ContentLength: int64(len(r.Body))}
}

// replay returns the seller's stored reply. If only the chain knows of the payment,
// there are no goods to give, and that must not look like a success.
func replay(answer *chain.Answer) *rail.Reply {
	if res, err := http.ReadResponse(bufio.NewReader(bytes.NewReader(answer.Result)), nil); err == nil {
		defer func() { _ = res.Body.Close() }()
		if body, err := io.ReadAll(res.Body); err == nil {
			return relayed(res.StatusCode, res.Header, body)
		}
	}
	gone := rail.Rail{Refusals: rail.Refusals{Status: map[rail.Refusal]int{rail.Conflict: http.StatusGone}}}
	return gone.Refuse(rail.Conflict, "paid_without_reply", fmt.Sprintf("Counterfoil: this request is paid, but the seller's reply was lost or not kept; "+
		"do not buy it again, but ask the seller about the payment %s (action %s)", cmp.Or(answer.Confirmed.PaymentHash, answer.ProviderID), answer.Ref))
}
