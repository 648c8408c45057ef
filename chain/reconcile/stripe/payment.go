package stripe

import (
	"cmp"
	"strconv"
	"strings"
	"time"

	sdk "github.com/stripe/stripe-go/v85"

	"github.com/counterfoil/counterfoil/chain/reconcile"
	"github.com/counterfoil/counterfoil/receipt"
)

// The metadata keys that tag a payment.
const (
	refTag = "counterfoil_action_ref"
	keyTag = "counterfoil_key"
)

// A payment is a PaymentIntent, a Charge or a Refund.
type payment struct {
	reconcile.Record
	ref, key string
	// intent is a charge's PaymentIntent. The two are one payment.
	intent string
	// bare says that a PaymentIntent came without its charge, and so without its refunds.
	bare bool
}

func paymentOf(object any) (p payment) {
	switch o := object.(type) {
	case *sdk.PaymentIntent:
		return intentPayment(o)
	case *sdk.Charge:
		return chargePayment(o)
	case *sdk.Refund:
		p = newPayment(o.ID, string(o.Status), o.Amount, o.Currency, o.Created, o.Metadata)
		p.addBalance(o.BalanceTransaction)
	}
	return p
}

// newPayment takes a status that it does not know for one that may yet succeed.
func newPayment(id, status string, amount int64, currency sdk.Currency, created int64, metadata map[string]string) payment {
	p := payment{ref: metadata[refTag], key: metadata[keyTag], Record: reconcile.Record{ID: id, State: receipt.Pending, ProviderStatus: status,
		Confirmed: receipt.Confirmed{Amount: digits(amount), Currency: strings.ToUpper(string(currency))}}}
	if created > 0 {
		p.Time = time.Unix(created, 0).UTC()
	}
	switch status {
	case "succeeded":
		p.State = receipt.Succeeded
	case "failed", "canceled":
		p.State = receipt.Failed
	}
	return p
}

func intentPayment(o *sdk.PaymentIntent) payment {
	p := newPayment(o.ID, string(o.Status), o.AmountReceived, o.Currency, o.Created, o.Metadata)
	if o.Status == sdk.PaymentIntentStatusRequiresPaymentMethod && o.LastPaymentError != nil {
		p.State = receipt.Failed
	}
	if p.Payee = accountID(o.OnBehalfOf); o.TransferData != nil {
		p.Payee = cmp.Or(accountID(o.TransferData.Destination), p.Payee)
	}
	if c := o.LatestCharge; c != nil {
		if p.Alias, p.bare = c.ID, c.Object == ""; !p.bare {
			p.addCharge(c)
		}
	}
	return p
}

func chargePayment(o *sdk.Charge) payment {
	p := newPayment(o.ID, string(o.Status), o.AmountCaptured, o.Currency, o.Created, o.Metadata)
	if p.State == receipt.Succeeded && !o.Captured {
		if p.State, p.ProviderStatus = receipt.Pending, "uncaptured"; o.Refunded {
			p.State, p.ProviderStatus = receipt.Failed, "released"
		}
	}
	if p.Payee = accountID(o.OnBehalfOf); o.TransferData != nil {
		p.Payee = cmp.Or(accountID(o.TransferData.Destination), p.Payee)
	}
	if o.PaymentIntent != nil {
		p.intent, p.Alias = o.PaymentIntent.ID, o.PaymentIntent.ID
	}
	p.addCharge(o)
	return p
}

func (p *payment) addCharge(c *sdk.Charge) {
	if c.AmountRefunded > 0 {
		p.Refunded = digits(c.AmountRefunded)
	}
	if c.Disputed {
		p.Mismatch = "charged_back"
	}
	p.addBalance(c.BalanceTransaction)
}

func (p *payment) addBalance(t *sdk.BalanceTransaction) {
	if t == nil || t.Object == "" {
		return
	}
	if t.Fee >= 0 {
		p.Fee = digits(t.Fee)
	}
	if currency := strings.ToUpper(string(t.Currency)); currency != p.Currency {
		p.ConvertedAmount, p.ConvertedCurrency = digits(max(t.Amount, -t.Amount)), currency
	}
	p.Cleared = t.Status == sdk.BalanceTransactionStatusAvailable
}

func accountID(a *sdk.Account) string {
	if a == nil {
		return ""
	}
	return a.ID
}

func digits(n int64) string { return strconv.FormatInt(n, 10) }
