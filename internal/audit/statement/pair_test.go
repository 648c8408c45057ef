package statement

import (
	"strings"
	"testing"
	"time"

	"github.com/counterfoil/counterfoil/receipt"
)

func to(payee string) func(*receipt.Action) {
	return func(a *receipt.Action) { a.Intent.Payment.Payee = payee }
}

func through(provider string) func(*receipt.Action) {
	return func(a *receipt.Action) { a.Intent.Payment.Provider = provider }
}

func reversing(id string) func(*receipt.Action) {
	return func(a *receipt.Action) { a.Intent.Reverses = "ref-" + id }
}

func reversed(a *receipt.Action) { a.ReversedBy = []string{"a refund"} }

// stops demands an error with a phrase.
func stops(t *testing.T, file string, opts Options, log []Dated, want string) {
	t.Helper()
	if _, err := compare(t, file, opts, log...); err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("%q: got %v, want %s", file, err, want)
	}
}

var rent = []Dated{paid("RENT0610", "80000", "EUR", to("Müller Bau"))}

const (
	oneMatched = "1 matched"
	oneDiffers = "0 matched, 1 differing"
)

func TestStatus(t *testing.T) {
	row := func(header, status string) string { return "id,amount," + header + "\nRENT0610,-800," + status + "\n" }
	for _, status := range []string{"", "Paid", "COMPLETED", "Umsatz gebucht", "Ausgeführt"} {
		expect(t, row("status", status), Options{}, rent, oneMatched)
	}
	for _, status := range []string{"returned", "Reversed", "pending", "failed", "refunded", "charged back", "R01", "not paid", "?"} {
		expect(t, row("Payment Status", status), Options{}, rent, oneDiffers, status)
	}
	expect(t, row("status", "wired"), Options{}, rent, oneDiffers, "--paid")
	expect(t, row("status", "wired"), Options{Paid: []string{"Wired"}}, rent, oneMatched)
	stops(t, row("status", "returned"), Options{Paid: []string{"returned"}}, rent, "known to mean something else")
	expect(t, row("Info", "Umsatz vorgemerkt"), Options{}, rent, oneDiffers, `"Info" says`)
	expect(t, row("Description", "RETURNED ITEM"), Options{}, rent, oneDiffers, "description says RETURNED")
	for header, choice := range map[string]string{"Reversed": "{no|yes}", "paid": "{TRUE|FALSE}"} {
		fine, not := either(row(header, choice))
		expect(t, fine, Options{}, rent, oneMatched)
		expect(t, not, Options{}, rent, oneDiffers, header)
		expect(t, not, Options{Columns: []string{"status="}}, rent, oneMatched)
	}
	for _, kind := range []string{"ACH return", "chargeback", "refund", "payout_failure"} {
		expect(t, row("type", kind), Options{}, rent, oneDiffers)
	}
	expect(t, row("status", "returned"), Options{}, nil, "0 matched, 1 only in the statement")

	const head = "id,date,amount,status\nRENT0610,2026-06-10,-800,paid\n"
	expect(t, head+"RENT0610,2026-06-12,800,\n", Options{}, rent, oneDiffers, "line 3 undoes it")
	expect(t, head+"RENT0610,2026-06-12,-800,cancelled\n", Options{}, rent, oneDiffers, "line 3 later shows it as cancelled")
	expect(t, head+"RENT0610,2026-06-09,-800,failed\n", Options{}, rent, oneMatched, "failed or cancelled rows (1)  -€800.00  line 3")

	refund := paid("back", "80000", "EUR", reversing("RENT0610"))
	expect(t, row("status", "refunded")+"back,800,paid\n", Options{}, append(rent, refund), "2 matched")
	expect(t, row("status", "partially refunded")+"back,800,paid\n", Options{}, append(rent, refund), "1 matched, 1 differing")
}

func TestDirection(t *testing.T) {
	for _, file := range []string{
		"Date,Description,Debit,Credit\n2026-06-10,RENT0610,{800|},{|800}\n",
		"Datum;Mededelingen;Af Bij;Bedrag (EUR)\n20260610;Huur RENT0610;{Af|Bij};800,00\n",
		"id,amount,D/C\nRENT0610,800,{D|C}\n",
		"id,amount,type\nRENT0610,800,{DEBIT|CREDIT}\n",
		"id,amount,Kennzeichen\nRENT0610,800,{S|H}\n",
		"id,amount,balance\nRENT0610,{-800|800},1000\n",
	} {
		out, in := either(file)
		expect(t, out, Options{}, rent, oneMatched)
		expect(t, in, Options{}, rent, oneDiffers, "the other way", "--direction in")
		expect(t, in, Options{Direction: "in"}, rent, oneMatched)
		expect(t, out, Options{Direction: "in"}, rent, oneDiffers, "the other way")
	}
	expect(t, "id,amount,Card Funding\nRENT0610,800,credit\n", Options{}, rent, oneMatched)
	stops(t, "id,amount,direction\nRENT0610,800,sideways\n", Options{}, rent, `the column "direction" has "sideways"`)
	expect(t, "id,debit,credit\nRENT0610,800,800\n", Options{}, rent, oneDiffers, "both a debit and a credit")
	expect(t, "id,debit,credit\nRENT0610,-800,\nx,5,\ny,5,\n", Options{}, rent, "0 matched, 2 only in the statement, 1 differing", "sign and its direction")

	const unstated = "id,amount,type\nRENT0610,800,\nx,-1,fee\n"
	expect(t, unstated, Options{}, rent, oneMatched, "--direction out")
	expect(t, unstated, Options{Direction: "out"}, rent, oneDiffers)

	refund := paid("back", "100", "EUR", reversing("RENT0610"))
	expect(t, "id,debit,credit\nRENT0610,800,\nback,1,\n", Options{}, append(rent, refund), "1 matched, 1 differing", "the other way")
	sale := paid("RENT0610", "80000", "EUR", reversed, func(a *receipt.Action) { a.Intent.Type = "order.capture" })
	expect(t, "id,debit,credit\nRENT0610,,800\nback,1,\n", Options{}, []Dated{refund, sale}, "2 matched")
}

// either returns a file with the left and with the right of each {left|right}.
func either(file string) (left, right string) {
	for {
		before, rest, found := strings.Cut(file, "{")
		if left, right = left+before, right+before; !found {
			return left, right
		}
		var choice string
		choice, file, _ = strings.Cut(rest, "}")
		l, r, _ := strings.Cut(choice, "|")
		left, right = left+l, right+r
	}
}

func TestDateOfATiedRow(t *testing.T) {
	row := func(header, date string) string { return "id,amount," + header + "\nRENT0610,-800," + date + "\n" }
	for _, date := range []string{"", "2026-06-09", "15.06.26", "06/24/2026", "10-Jun-26", "Wed 10 Jun 2026 08:00:00 PDT", "46183", "20260610.0"} {
		expect(t, row("date", date), Options{}, rent, oneMatched)
	}
	for _, date := range []string{"2026-07-10", "2026-06-01", "2025-06-10", "01/02/2026"} {
		expect(t, row("date", date), Options{}, rent, oneDiffers, "dated 2026-06-10 in the log, "+date)
		expect(t, row("Bokförd", date), Options{}, rent, oneDiffers)
	}
	expect(t, row("date", "2026-07-10"), Options{Lag: 30}, rent, oneMatched)
	stops(t, row("date", "soon"), Options{}, rent, `line 2: the date "soon" cannot be read`)
}

func TestAConfirmedTimeCannotHideAPayment(t *testing.T) {
	june, _ := ParsePeriod("2026-06", "2026-06", nil)
	for _, at := range []time.Time{june10.AddDate(-7, 0, 0), june10.AddDate(0, 0, -20), june10.AddDate(5, 0, 0)} {
		log := []Dated{paid("RENT0610", "80000", "EUR", func(a *receipt.Action) { a.Confirmed.Time, a.Updated = at, june10 })}
		if !june.Holds(log[0].Time) {
			t.Errorf("confirmed for %v, it is dated %v", at, log[0].Time)
		}
		expect(t, "id,amount,date\nRENT0610,-800,2026-06-10\n", Options{Period: june}, log, oneDiffers, "dated "+at.Format(time.DateOnly), "odd_date")
		expect(t, "id,amount,date\n", Options{Period: june}, log, "0 matched, 1 only in the log")
	}
	late := paid("RENT0610", "80000", "EUR", func(a *receipt.Action) { a.Confirmed.Time, a.Updated = june.End, june.End })
	expect(t, "id,amount,date\n", Options{Period: june}, []Dated{late}, "0 matched", "authorized in the period and made after it (1)")
}

func TestPayee(t *testing.T) {
	for _, c := range []struct{ log, name, account, want string }{
		{"Müller Bau", "MUELLER BAU GMBH", "", oneMatched},
		{"vendor:acme", "ACME Trading, Inc.", "", oneMatched},
		{"acme.com", "Acme", "", oneMatched},
		{"International Widget Manufacturers", "INTERNATIONAL WIDGET MANUF", "", oneMatched},
		{"DE02120300000000202051", "Anyone", "DE02 1203 0000 0000 2020 51", oneMatched},
		{"acct_1PqRs7", "Acme", "DE02120300000000202051", oneMatched},
		{"acme", "Shellco Ltd", "", oneDiffers},
		{"acme", "Acmeco", "", oneDiffers},
		{"Acme Ltd", "Shellco Ltd", "", oneDiffers},
		{"Acme North", "Acme South", "", oneDiffers},
		{"DE02120300000000202051", "Acme", "LT601010012345678901", oneDiffers},
		{"pay@acme.example", "pay@acme.example.test", "", oneDiffers},
	} {
		file := "id;amount;Begünstigter/Zahlungspflichtiger;Kontonummer/IBAN\nRENT0610;-800;" + c.name + ";" + c.account + "\n"
		log := []Dated{paid("RENT0610", "80000", "EUR", to(c.log))}
		expect(t, file, Options{}, log, c.want)
		expect(t, file, Options{Columns: []string{"payee="}}, log, oneMatched)
	}
	coded := []Dated{paid("RENT0610", "80000", "EUR", to("7001234"))}
	expect(t, "id,amount,payee\nRENT0610,-800,Acme\n", Options{}, coded, oneMatched, "were not compared")
	expect(t, "id,amount,To\nRENT0610,-800,Acme\n", Options{Columns: []string{"payee=To"}}, coded, oneDiffers, "the payee 7001234 in the log, Acme")
}

func TestCurrency(t *testing.T) {
	for _, file := range []string{
		"id,Amount ({EUR|USD})\nRENT0610,800\n", "id;Betrag（{€|£}）\nRENT0610;800\n", "id;Betrag;Waehrung\nRENT0610;800;{EUR|CHF}\n",
		"id,amount,Valuuta\nRENT0610,800,{EUR|SEK}\n", "id,Debit {EUR|GBP},Credit {EUR|GBP}\nRENT0610,800,\n",
	} {
		same, other := either(file)
		expect(t, same, Options{}, rent, oneMatched)
		expect(t, other, Options{}, rent, oneDiffers)
	}
	expect(t, "id,Sum (USD)\nRENT0610,800\n", Options{Columns: []string{"amount=Sum (USD)"}}, rent, oneDiffers)
	expect(t, "id,amount,currency\na,5,USDT\n", Options{}, []Dated{paid("a", "5", "USDC")}, oneDiffers)
}

func TestNothingIsSetAsideUnseen(t *testing.T) {
	const head = "Date,Description,Amount,Type\n2026-06-10,Rent RENT0610,-800.00,\n"
	expect(t, head+"2026-06-11,TOTAL,-7000.00,\n", Options{}, rent, "1 matched, 1 only in the statement", "TOTAL  -€7,000.00")
	expect(t, head+",TOTAL,-7000.00,\n", Options{}, rent, oneMatched, "totals or remarks (1)  -€7,000.00  line 3")
	expect(t, head+"2026-06-11,a,-7000.00,payout\n2026-06-11,b,7000.00,payout\n", Options{}, rent, oneMatched, "payout (2)  €7,000.00 and -€7,000.00  line 3, 4")
	expect(t, head+"2026-06-11,Fee for RENT0610,-2.00,fee\n", Options{}, rent, oneMatched, "type fee (1)  -€2.00")
	expect(t, head+"2026-06-30,Closing balance 30.06.2026,,\n", Options{}, rent, oneMatched, "remarks (1)  line 3")
	stops(t, head+"2026-06-12,Return of RENT0610,,\n", Options{}, rent, "line 3: the amount is missing")
}

func TestProvider(t *testing.T) {
	log := []Dated{paid("a", "100", "EUR", through("Bank")), paid("b", "250", "EUR", through("card"))}
	expect(t, "id,amount\na,1\n", Options{Providers: []string{"bank"}}, log, oneMatched, "on no statement: b  €2.50", "another provider (1)  €2.50")
	stops(t, "id,amount\na,1\n", Options{Providers: []string{"bnak"}}, log, `no payment in the log names "bnak"; they name ["bank" "card"]`)
}
