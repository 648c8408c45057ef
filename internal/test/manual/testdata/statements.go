// Statements makes a log with June 2026's payments in Berlin's time, and the statements of Stripe and a bank.
package main

import (
	"context"
	"fmt"
	"os"
	"time"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/receipt"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func main() {
	ctx, berlin := context.Background(), time.FixedZone("CEST", 2*3600)
	now := time.Date(2026, 5, 31, 23, 30, 0, 0, berlin)
	log := must(chain.Create(ctx, os.Getenv("COUNTERFOIL_LOG"), &chain.Options{Clock: func() time.Time { return now }}))
	pay := func(provider, id, amount, fee, reverses string) string {
		a := must(log.Claim(ctx, chain.Intent{Agent: "billing", Type: "payment.send", Scope: "order:" + id, Reverses: reverses,
			Payment: &receipt.Payment{Amount: amount, Currency: "EUR", Provider: provider}}))
		must(log.Settle(ctx, a.Claim, chain.Outcome{Status: receipt.Succeeded, ProviderID: id, Confirmed: receipt.Confirmed{Amount: amount, Currency: "EUR", Fee: fee}}))
		return a.Ref
	}
	stripe := "balance_transaction_id,created,currency,gross,fee,net,reporting_category,source_id,payment_intent_id\n"
	bank := "Konto;DE00 1234\r\n\r\nBuchungstag;Verwendungszweck;Betrag;W\xe4hrung\r\n" +
		"28.05.2026;SEPA Rechnung TR-0999;-1.234,50;EUR\r\n" // so that it starts before the month
	var last string
	// One payment a day at each, from half an hour before the month to the same time on its last day.
	for day := range 31 {
		last = pay("stripe", fmt.Sprint("pi_", day), "4200", "88", "")
		stripe += fmt.Sprintf("txn_%d,%s,eur,42.00,0.88,41.12,charge,ch_%[1]d,pi_%[1]d\n", day, now.Format(time.DateTime))
		pay("bank", fmt.Sprint("TR-", 1000+day), "123450", "", "")
		bank += fmt.Sprintf("%s;SEPA Rechnung TR-%d;-1.234,50;EUR\r\n", now.AddDate(0, 0, 2).Format("02.01.2006"), 1000+day)
		if day == 10 {
			pay("stripe", "re_1", "1000", "", last)
			stripe += "txn_r,2026-06-10 23:30:00,eur,-10.00,0.00,-10.00,refund,re_1,pi_10\n"
		}
		now = now.AddDate(0, 0, 1)
	}
	stripe += "txn_p,2026-06-15 02:00:00,eur,-500.00,0.00,-500.00,payout,po_1,\n" +
		"txn_x,2026-06-01 00:10:00,eur,99.00,1.74,97.26,charge,ch_x,pi_x\n" +
		"txn_y,2026-07-01 00:10:00,eur,99.00,1.74,97.26,charge,ch_y,pi_y\n"
	must(0, log.Close())
	must(0, os.WriteFile("stripe.csv", []byte(stripe), 0o600))
	must(0, os.WriteFile("bank.csv", []byte(bank), 0o600))
}
