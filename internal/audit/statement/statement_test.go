package statement

import (
	"cmp"
	"encoding/csv"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"

	"github.com/counterfoil/counterfoil/receipt"
)

var june10 = time.Date(2026, 6, 10, 12, 0, 0, 0, time.UTC)

func paid(id, amount, currency string, edits ...func(*receipt.Action)) Dated {
	a := &receipt.Action{Ref: "ref-" + id, State: receipt.Succeeded, ProviderID: id, Created: june10,
		Intent: receipt.Intent{Agent: "bot", Scope: "order", Payment: &receipt.Payment{Amount: amount, Currency: currency}}}
	for _, edit := range edits {
		edit(a)
	}
	return Date(a, time.Time{})
}

func compare(t *testing.T, file string, opts Options, log ...Dated) (*Tally, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "s.csv")
	if err := os.WriteFile(path, []byte(file), 0o600); err != nil {
		t.Fatal(err)
	}
	st, err := Read([]string{path}, opts)
	if err != nil {
		return nil, err
	}
	defer st.Close()
	for _, p := range log {
		st.Add(p)
	}
	return st.Finish()
}

// expect demands a summary, and that each phrase is in the findings or remarks.
func expect(t *testing.T, file string, opts Options, log []Dated, summary string, phrases ...string) {
	t.Helper()
	tally, err := compare(t, file, opts, log...)
	if err != nil {
		t.Errorf("%q: %v", file, err)
		return
	}
	said := strings.Join(tally.Remarks(), "\n")
	for _, g := range tally.Lists() {
		for _, f := range g.Findings {
			said += "\n" + g.Title + ": " + f.String()
		}
	}
	if tally.Summary() != summary || slices.ContainsFunc(phrases, func(p string) bool { return !strings.Contains(said, p) }) {
		t.Errorf("%q:\ngot %s\n%s\nwant %s, %q", file, tally.Summary(), said, summary, phrases)
	}
}

var two = []Dated{paid("a1", "123450", "EUR"), paid("007", "4200", "EUR")}

func TestAsSaved(t *testing.T) {
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String("id\tx\tamount\r\na1\t\t1234,5\r\n007\t\t42\r\n")
	for _, file := range []string{
		"id,amount,currency\na1,1234.50,EUR\n007,42.00,eur\n",
		"\ufeffsep=;\r\nID;Amount\r\na1;1.234,50 €\r\n7;42,00 €\r\n;\r\nSumme;1.276,50 €",
		"Bank, \"June\n\nAccount,12\nTransaction ID, Amount (EUR) ,Note\n a1 , \"(1,234.50)\",5\" nails\n=\"007\",(42.00),\"two\nlines\"\n,(1276.50),\nEnd of report\n",
		"id|amount\ra1|\x801 234,50\rid|amount\r'007|\x8042\r",
		"amount_minor,id,,\n123450,a1,,\n4200,7.0\n",
		"id,amount,currency\n-,€,-\na1,１２３４．５,ＥＵＲ\n007,4.2E+01,eur.\n",
		utf16,
	} {
		expect(t, file, Options{}, two, "2 matched")
	}
	expect(t, "id;Beleg-Nr.;W\xe4hrung;Betrag\n1;a1;EUR;-1.234,50\n2;007;EUR;-42\n",
		Options{Columns: []string{"id=Beleg-Nr.", "amount=betrag", "currency=Währung"}}, two, "2 matched")
	round := []Dated{paid("a", "123400", "EUR"), paid("b", "50", "EUR")}
	expect(t, "id;amount\na;1.234\nb;0,50\n", Options{}, round, "2 matched")
	expect(t, "id;amount\na;1.234\n", Options{Decimal: "comma"}, round[:1], "1 matched")
	expect(t, "id;amount;currency\na;1.234;KWD\nb;0.5;KWD\n", Options{}, []Dated{paid("a", "1234", "KWD"), paid("b", "500", "KWD")}, "2 matched")
}

func TestStops(t *testing.T) {
	for file, want := range map[string]string{
		"Title\nid;amount\na;1.234\n":                `line 3: the amount "1.234" is ambiguous, as its mark may set off thousands or decimals: give --decimal`,
		"id;amount\na;1.234\nb;2.50\n":               `line 2: the amount "1.234" is ambiguous`,
		"id;amount\na;1,234\nb;2.50\nc;2,50\n":       `line 2: the amount "1,234" is ambiguous`,
		"id,amount\n1.2E+11,5\n":                     `line 2: the id "1.2E+11" has lost digits`,
		"id,amount\na,1,234.50\n":                    "line 2: the row has 3 cells",
		"id,amount,note\na,1,\"x\nb,2,y\n":           "line 2: a quotation mark is not closed",
		"id,amount\na,1\nb":                          "line 3: the amount is missing",
		"id,amount\na,####\n":                        `the amount "####" cannot be read`,
		"id,amount,currency\na,€5,USD\n":             "not in the row's currency",
		"id,amount,Amount\na,1,2\n":                  "two columns are named",
		"Beleg;Betrag\na;1\n":                        `["Beleg" "Betrag"]: say which they are with --column`,
		"balance_transaction_id,gross\ntxn_1,1.00\n": "source_id and payment_intent_id",
		"PK\x03\x04\x14\x00":                         "save it as CSV",
		"":                                           "empty",
	} {
		if _, err := compare(t, file, Options{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %s", file, err, want)
		}
	}
}

func TestBothDirections(t *testing.T) {
	const head = "id,amount,currency\n007,42,EUR\n"
	for rest, want := range map[string][]string{
		"":                                 {"1 matched, 1 only in the log", "a1  €1,234.50", "--from"},
		"a1,1234.50,EUR\nx,9,EUR\n":        {"2 matched, 1 only in the statement", "x  €9.00  line 4"},
		"a1,1234.50,EUR\n,9,EUR\n":         {"2 matched, 1 only in the statement", "(no id)"},
		"a1,1234.51,EUR\n":                 {"1 matched, 1 differing", "€1,234.50 in the log, €1,234.51 in the statement"},
		"a1,1234.50,USD\n":                 {"1 matched, 1 differing", "$1,234.50 in the statement"},
		"a1,-1234.50,EUR\n":                {"1 matched, 1 differing", "the other way"},
		"a1,1234.5,EUR\na1,1234.5,EUR\n":   {"1 matched, 1 duplicated", "line 3, 4"},
		"a1,1234.5,EUR\nTotal Gas,5,EUR\n": {"2 matched, 1 only in the statement", "Total Gas"},
	} {
		expect(t, head+rest, Options{}, two, want[0], want[1:]...)
	}
}

func TestStripeBalance(t *testing.T) {
	const file = `balance_transaction_id,created_utc,currency,gross,fee,net,reporting_category,source_id,customer_facing_amount,customer_facing_currency,charge_id,payment_intent_id,payment_metadata[counterfoil_action_ref]
txn_1,2026-06-10 12:00:01,usd,42.00,1.52,40.48,charge,ch_1,42.00,usd,ch_1,pi_1,
txn_2,2026-06-10 12:00:01,usd,6.40,0.49,5.91,charge,ch_2,1000,jpy,ch_2,pi_2,
txn_3,2026-06-11 09:00:00,usd,-10.00,0.00,-10.00,refund,re_1,-10.00,usd,ch_1,pi_1,ref-pi_1
txn_4,2026-06-12 00:00:00,usd,-30.00,0.00,-30.00,payout,po_1,,,,,
txn_5,2026-06-12 00:00:00,usd,-2.00,0.00,-2.00,fee,,,,,,
`
	log := []Dated{
		paid("pi_1", "4200", "USD", func(a *receipt.Action) { a.Confirmed.Fee = "152" }), paid("ch_2", "1000", "JPY"),
		paid("re_1", "1000", "USD", func(a *receipt.Action) { a.Intent.Reverses = "ref-pi_1" }),
		paid("0xabc", "5", "USD", func(a *receipt.Action) { a.Intent.Payment.Provider = "x402" }),
		paid("", "5", "USD", func(a *receipt.Action) { a.State, a.Ref = receipt.Unknown, "lost" }),
	}
	expect(t, file, Options{}, log, "3 matched", "type payout (1)", "type fee (1)", "another provider (1)", "open payments with no row (1)")
	expect(t, file, Options{}, log[:2], "2 matched, 1 only in the statement", "re_1  -$10.00")
	expect(t, strings.Replace(file, "1.52", "1.53", 1), Options{}, log, "2 matched, 1 differing", "a fee of $1.52 in the log, $1.53")
	expect(t, file+"txn_6,,usd,0.05,0,0.05,charge,ch_6,,,ch_6,pi_6,lost\n", Options{}, log, "3 matched, 1 differing", "unknown in the log, paid in the statement")
	expect(t, file+"txn_6,,usd,42.00,0,42.00,charge,ch_6,,,ch_6,pi_6,ref-pi_1\n", Options{}, log, "2 matched, 1 duplicated")
	expect(t, file, Options{}, append(log, paid("ch_1", "4200", "USD")), "2 matched, 2 duplicated", "one row for 2 payments")
	expect(t, "id,Type,Source,Amount,Fee,Net,Currency\ntxn_1,charge,ch_1,42.00,1.52,40.48,usd\n", Options{}, log[:1],
		"0 matched, 1 only in the statement, 1 only in the log", "PaymentIntent column")
}

func TestStripePayments(t *testing.T) {
	const file = `id,Created date (UTC),Amount,Amount Refunded,Currency,Captured,Fee,Status,PaymentIntent ID
ch_0,2026-06-10 11:00:00,42.00,0.00,usd,false,0.00,Failed,pi_1
ch_1,2026-06-10 12:00:00,42.00,10.00,usd,true,1.52,Paid,pi_1
,2026-06-10 12:00:00,9.00,,usd,,,requires_payment_method,pi_9
`
	log := []Dated{paid("pi_1", "4200", "USD"), paid("re_1", "1000", "USD", func(a *receipt.Action) { a.Intent.Reverses = "ref-pi_1" })}
	expect(t, file, Options{}, log, "1 matched", "failed or cancelled rows (2)")
	expect(t, file, Options{}, log[:1], "0 matched, 1 differing", "refunds of $0.00 in the log, $10.00 in the statement")
	expect(t, file, Options{}, append(log, paid("pi_9", "900", "USD")), "1 matched, 1 differing", "succeeded in the log, requires_payment_method")
	expect(t, strings.Replace(file, "true", "false", 1), Options{}, log, "0 matched, 1 differing", "uncaptured")
}

func TestPeriodOfAStatement(t *testing.T) {
	june, _ := ParsePeriod("2026-06", "june 2026", nil)
	log := []Dated{paid("a", "100", "USD"), paid("early", "100", "USD", func(a *receipt.Action) { a.Created = june.From.Add(-time.Second) }),
		paid("old", "100", "USD", func(a *receipt.Action) { a.Created = june10.AddDate(-1, 0, 0) })}
	const file = "id,amount,date\na,1,10/06/2026\nearly,1,01/06/2026\nx,1,06/07/2026\n"
	expect(t, file+"y,1,30/06/2026 23:59\nz,1,46204\n", Options{Period: june}, log, "1 matched, 1 only in the statement", "y  ", "outside the period (2)", "another period's payments (1)")
	if _, err := compare(t, file, Options{Period: june}, log...); err == nil || !strings.Contains(err.Error(), `line 4: the date "06/07/2026" is ambiguous`) {
		t.Error(err)
	}
	expect(t, file, Options{Period: june, Columns: []string{"date="}}, log, "1 matched, 1 only in the statement")
}

func TestZone(t *testing.T) {
	tokyo := time.FixedZone("Asia/Tokyo", 9*3600)
	june, _ := ParsePeriod("2026-06", "2026-06", tokyo)
	opts := Options{Period: june, Zone: tokyo}
	at := func(id string, utc time.Time) Dated {
		return paid(id, "100", "USD", func(a *receipt.Action) { a.Created = utc })
	}
	log := []Dated{at("first", time.Date(2026, 5, 31, 15, 0, 0, 0, time.UTC)), at("july", time.Date(2026, 6, 30, 15, 0, 0, 0, time.UTC))}
	expect(t, "id,amount,date\nfirst,1,2026-06-01\nx,1,2026-06-30 23:59\ny,1,2026-06-30T16:00Z\n", opts, log, "1 matched, 1 only in the statement", "x  ")
	expect(t, "id,amount,Created (UTC)\nx,1,2026-06-30 23:59\n", opts, log, "0 matched, 1 only in the log", "near an end")
	if june.String() != "from 2026-06-01 through 2026-06-30 (Asia/Tokyo)" {
		t.Error(june)
	}
}

func TestABanksOwnLayout(t *testing.T) {
	const file = "Posting Date,Description,Debit,Credit,Balance\n06/10/2026,ACH ACME REF:TR-88121 2026,42.00,,58.00\n06/13/2026,RETURN\u00a0TR-88122,0.00,10.00,68.00\n"
	opts := Options{Columns: []string{"id=Description"}}
	log := []Dated{paid("TR-88121", "4200", "USD"), paid("TR-88122", "1000", "USD", func(a *receipt.Action) { a.Intent.Reverses = "ref-TR-88121" })}
	expect(t, file, opts, log, "2 matched")
	expect(t, file, opts, []Dated{log[0], paid("2026", "4200", "USD")}, "1 matched, 1 only in the statement, 1 only in the log")
	expect(t, file, opts, []Dated{log[0], paid("TR-88122", "1000", "USD")}, "1 matched, 1 differing", "the other way")
}

// The rows are more than the table keeps in memory.
func TestALongStatement(t *testing.T) {
	const rows = 20_000
	var file strings.Builder
	var log []Dated
	file.WriteString("id,amount\r\n")
	for i := range rows {
		id := fmt.Sprintf("tr_%060d", i)
		if fmt.Fprintf(&file, "%s,%d.00\r\n", id, i+1); i%2 == 0 {
			log = append(log, paid(id, fmt.Sprint(i+1, "00"), "USD"))
		}
	}
	tally, err := compare(t, file.String(), Options{Listed: 3}, log...)
	if err != nil || tally.Summary() != "10000 matched, 10000 only in the statement" || len(tally.OnlyInStatement) != 3 || tally.OnlyInStatement[2].Lines[0] != 7 {
		t.Errorf("%+v, %v", tally, err)
	}
	if _, err := compare(t, "id,amount\n\"open,1\n"+file.String(), Options{}); err == nil || !strings.Contains(err.Error(), "line 2: the row is past the limit") {
		t.Error(err)
	}
}

func TestParsePeriod(t *testing.T) {
	last := time.Date(2026, 6, 30, 23, 59, 59, 999e6, time.UTC)
	for _, to := range []string{"2026-06-30", "30 Jun 2026", "2026-06", "2026-07-01T00:00:00Z", "2026-07-01 02:00 +02:00"} {
		p, err := ParsePeriod("2026-06-30", to, nil)
		if err != nil || !p.Holds(last) || p.Holds(last.Add(time.Millisecond)) || p.String() != "from 2026-06-30 through 2026-06-30 (UTC)" {
			t.Errorf("%s: %s, %v", to, p, err)
		}
	}
	for _, to := range []string{"2026-06-29", "01/07/2026", "soon"} {
		if _, err := ParsePeriod("2026-06-30", to, nil); err == nil {
			t.Errorf("%s passed", to)
		}
	}
}

func TestDate(t *testing.T) {
	retry := june10.AddDate(0, 1, 0)
	a := &receipt.Action{Ref: "r", Created: june10, Updated: retry.AddDate(1, 0, 0)}
	if got := Date(a, retry).Time; !got.Equal(retry) {
		t.Error(got)
	}
	if a.Confirmed.Time = retry.Add(time.Hour); !Date(a, retry).Time.Equal(a.Confirmed.Time) {
		t.Error("the provider's time is not used")
	}
}

func TestListing(t *testing.T) {
	for id, want := range map[string]string{
		"pi_1": "", "a-b@c": "", "12345": "", "=1+1": "'=1+1", " @x": "' @x", "-2": "'-2", "\t=1": `\t=1`, "a;=1": "a;'=1",
		"123456789012": "'123456789012", "007": "'007", "12e5": "'12e5", "3-4": "'3-4", "a,\"b\"\nc": `a,"b"\nc`,
	} {
		var out strings.Builder
		l := NewListing(&out)
		l.Add(paid(id, "5", "USD", func(a *receipt.Action) { a.Intent.Reverses = "r" }))
		l.Add(paid("t", "123456789012345678901", "wei", func(a *receipt.Action) { a.State = receipt.Unknown }))
		_ = l.Flush()
		rows, err := csv.NewReader(strings.NewReader(out.String())).ReadAll()
		if err != nil || rows[1][8] != cmp.Or(want, id) || rows[1][4] != "-0.05" || rows[2][2] != "'123456789012345678901" || rows[2][4] != "" {
			t.Errorf("%q: %q, %v", id, rows, err)
		}
	}
}

func TestAFeeIsNotThePayment(t *testing.T) {
	const file = "id,amount,type\na,1,"
	log := []Dated{paid("a", "100", "USD")}
	for _, kind := range []string{"fee", "Wire Fee", "ACCT_FEE", "Gebühr"} {
		expect(t, file+kind, Options{}, log, "0 matched, 1 differing", "of the type "+kind)
	}
	expect(t, file+"coffee", Options{}, log, "1 matched")
	expect(t, file+"fee", Options{}, []Dated{paid("a", "100", "USD", func(a *receipt.Action) { a.Intent.Type = "fee.pay" })}, "1 matched")
}

func TestARowOfLastMonthsPaymentMayBeItsSecond(t *testing.T) {
	june, _ := ParsePeriod("2026-06", "2026-06", nil)
	friday := []Dated{paid("a", "100", "USD", func(a *receipt.Action) { a.Created = june.From.AddDate(0, 0, -3) })}
	const head = "id,amount,date\n"
	expect(t, head+"a,1,2026-06-01", Options{Period: june}, friday, "0 matched", "another period's payments (1)")
	expect(t, head+"a,1,2026-06-03", Options{Period: june}, friday, "0 matched, 1 differing", "may be its second")
	expect(t, head+"x,1,2026-05-27\na,1,2026-06-03", Options{Period: june}, friday, "0 matched", "another period's payments (1)")
}
