package toolrule

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"

	"github.com/counterfoil/counterfoil/internal/money"
	"github.com/counterfoil/counterfoil/internal/text"
	"github.com/counterfoil/counterfoil/receipt"
)

const maxDecimals = 36

// A paymentRule says which arguments make a call's payment.
type paymentRule struct {
	Amount   template `json:"amount"`
	Currency template `json:"currency"`
	Payee    template `json:"payee"`
	Payer    template `json:"payer"`
	Provider template `json:"provider"`
	// Decimals is 2 for a tool that takes 42.50 where the log has 4250.
	Decimals places `json:"decimals"`
	UpTo     bool   `json:"up_to"`
}

// places is a count of decimals, in any of JSON's spellings: many programs write 2 as 2.0.
type places int

func (p *places) UnmarshalJSON(data []byte) error {
	n, err := strconv.ParseFloat(string(data), 64)
	if *p = places(n); err != nil || n != float64(*p) || n < 0 || n > maxDecimals {
		return fmt.Errorf("decimals must be a whole number from 0 to %d, not %.40s", maxDecimals, data)
	}
	return nil
}

func (r *paymentRule) UnmarshalJSON(data []byte) error {
	type members paymentRule
	return decodeStrictly(data, (*members)(r))
}

func (r *paymentRule) check() error {
	switch {
	case r.Amount == "" || r.Currency == "":
		return errors.New("a payment needs both amount and currency")
	case r.UpTo && r.Amount.argument() == "":
		return errors.New(`with up_to, amount must be one argument, such as "{amount}"`)
	case !placeholder().MatchString(string(r.Amount)) && !decimal().MatchString(string(r.Amount)):
		return errors.New(`amount must be a number or an argument in braces, such as "{amount}"`)
	}
	return nil
}

var decimal = text.Pattern(`^[0-9]+(\.[0-9]+)?$`)

func (r *paymentRule) read(f *filler) *receipt.Payment {
	p := &receipt.Payment{Currency: f.fill(r.Currency), Payee: f.fill(r.Payee), Payer: f.fill(r.Payer), Provider: f.fill(r.Provider), UpTo: r.UpTo}
	written := f.fill(r.Amount)
	var whole bool
	if p.Amount, whole = money.Shift(written, int(r.Decimals)); !whole {
		f.fail(fmt.Errorf("the amount %.40q must be plain digits with at most %d decimals", written, r.Decimals))
	}
	return p
}

// clamp puts an amount in place of the one asked for, as the same type of value.
func (r *paymentRule) clamp(args object, amount string) object {
	path := r.Amount.argument()
	if asked, _ := args.Find(path); bytes.HasPrefix(asked, []byte(`"`)) {
		return args.Put(path, money.Point(amount, int(r.Decimals)))
	}
	return args.Put(path, json.Number(money.Point(amount, int(r.Decimals))))
}
