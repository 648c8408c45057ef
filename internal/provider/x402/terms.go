package x402

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/counterfoil/counterfoil/internal/format/canon"
	"github.com/counterfoil/counterfoil/internal/format/wire"
	"github.com/counterfoil/counterfoil/internal/provider/evm"
	"github.com/counterfoil/counterfoil/receipt"
)

const (
	// Provider is what an x402 payment gives as its provider.
	Provider = "x402"
	// MaxLife bounds how long a payment can wait to be settled. The seller picks
	// the figure, and the action can be blocked for all of it.
	MaxLife = time.Hour
	// signerSkew is how far the signer's clock may be ahead of the log's.
	signerSkew = time.Minute
)

// Covers reports whether an action is an x402 payment.
func Covers(a *receipt.Action) bool {
	return a.Intent.Payment != nil && strings.EqualFold(a.Intent.Payment.Provider, Provider)
}

// Terms are what an action is authorized to pay.
type Terms struct {
	Asset  Asset
	Amount string
	Payee  evm.Address
	Payer  *evm.Address // nil if anyone may pay
}

// TermsOf reads an action's terms.
func TermsOf(a *receipt.Action) (t Terms, err error) {
	if !Covers(a) || !a.Tagged {
		return t, errors.New("the action must be a tagged payment whose provider is x402")
	}
	p := a.Intent.Payment
	if t.Asset, err = ParseAsset(p.Currency); err != nil {
		return t, err
	}
	if t.Amount = a.Amount(); uint256(t.Amount) == nil {
		return t, errors.New("the amount is more than a token can move")
	}
	if t.Payee, err = address("payee", p.Payee); err == nil && p.Payer != "" {
		t.Payer = new(evm.Address)
		*t.Payer, err = address("payer", p.Payer)
	}
	return t, err
}

func address(role, text string) (a evm.Address, err error) {
	if !strings.HasPrefix(text, "0x") || a.UnmarshalText([]byte(text)) != nil {
		err = fmt.Errorf("an x402 payment's %s is an address: 0x and 40 hex digits", role)
	}
	return a, err
}

func (t *Terms) allow(asset Asset, amount string, to evm.Address) error {
	switch {
	case asset != t.Asset:
		return fmt.Errorf("it is in %s, but %s was authorized", asset, t.Asset)
	case amount != t.Amount:
		return fmt.Errorf("it is for %.80q, but %q was authorized", amount, t.Amount)
	case to != t.Payee:
		return fmt.Errorf("it pays %s, but %s was authorized", to, t.Payee)
	}
	return nil
}

// Check refuses an offer that no action could pay.
func (o *Offer) Check() error {
	if o.Seconds < 1 || o.Seconds > int64(MaxLife/time.Second) {
		return fmt.Errorf("its maxTimeoutSeconds is %d, and must be from 1 to %d", o.Seconds, MaxLife/time.Second)
	}
	if uint256(o.Amount) == nil {
		return fmt.Errorf("its price, %.80q, is no number that a token can move", o.Amount)
	}
	return nil
}

// Choose returns the first offer that is on these terms.
func (t *Terms) Choose(d *Demand) (*Offer, error) {
	var why error
	for _, o := range d.Offers {
		err := t.allow(o.Asset, o.Amount, o.PayTo)
		if err = cmp.Or(err, o.Check()); err == nil {
			return &o, nil
		}
		if why == nil || o.Asset == t.Asset {
			why = err
		}
	}
	return nil, fmt.Errorf("the seller's demand is refused: %w", why)
}

// Dispatch checks a payment header against an action's terms, and returns the draft
// that records it under a claim. Version 1 needs the demand that it answers.
func Dispatch(a *receipt.Action, claim string, header []byte, demand *Demand, now time.Time) (receipt.Receipt, *Payload, error) {
	t, err := TermsOf(a)
	if err != nil {
		return receipt.Receipt{}, nil, err
	}
	p, err := ParsePayload(header)
	if err != nil {
		return receipt.Receipt{}, nil, err
	}
	if p.Version == 1 {
		p.Asset.Token, err = p.tokenIn(demand)
	}
	switch err = cmp.Or(err, t.allow(p.Asset, p.Value, p.To)); {
	case err != nil:
	case t.Payer != nil && p.From != *t.Payer:
		err = fmt.Errorf("it is from %s, but %s was authorized", p.From, t.Payer)
	case !p.Expires.After(now):
		err = fmt.Errorf("it expired at %s", p.Expires.Format(time.RFC3339))
	case p.Expires.After(now.Add(MaxLife + signerSkew)):
		err = fmt.Errorf("it could settle until %s, and maxTimeoutSeconds may be %d at most", p.Expires.Format(time.RFC3339), MaxLife/time.Second)
	}
	if err != nil {
		return receipt.Receipt{}, nil, fmt.Errorf("the payment is refused: %w", err)
	}
	return receipt.Receipt{Kind: receipt.KindDispatch, Ref: a.Ref, Claim: claim,
		Dispatch: &receipt.Dispatch{ID: p.Nonce.String(), Digest: canon.Sum(p.JSON), Expires: p.Expires}}, p, nil
}

// DispatchHeader is [Dispatch] for what a caller hands in. A refusal is a bad_dispatch.
func DispatchHeader(a *receipt.Action, claim, header string, demand []byte, now time.Time) (draft receipt.Receipt, p *Payload, err error) {
	var d *Demand
	if len(demand) > 0 {
		d, err = ParseDemand(demand)
	}
	if err == nil {
		draft, p, err = Dispatch(a, claim, []byte(header), d, now)
	}
	if err != nil {
		return draft, nil, wire.Fault("bad_dispatch", "%v", err)
	}
	return draft, p, nil
}

// tokenIn finds the token of a version 1 payload. On a wrong guess we would look
// for the nonce in another token, and call a payment missing that was made.
func (p *Payload) tokenIn(d *Demand) (token evm.Address, err error) {
	if d == nil {
		return token, errors.New("version 1 does not name its token, so the seller's demand (the body of its 402) is needed too")
	}
	tokens := map[evm.Address]bool{}
	for _, o := range d.Offers {
		if o.Asset.Chain == p.Asset.Chain && o.Amount == p.Value && o.PayTo == p.To {
			token, tokens[o.Asset.Token] = o.Asset.Token, true
		}
	}
	if slices.Contains(d.unread, p.Asset.Chain) {
		return token, errors.New("the demand has an offer on its chain that is not supported, and it may answer that one")
	}
	if len(tokens) != 1 {
		return token, fmt.Errorf("it fits offers in %d tokens of the demand, and must fit just one", len(tokens))
	}
	return token, nil
}
