package statement

import (
	"strings"
	"testing"

	"github.com/counterfoil/counterfoil/receipt"
)

// edited demands a summary of a file with one piece of text replaced.
func edited(t *testing.T, file, old, replacement string, log []Dated, summary string, phrases ...string) {
	t.Helper()
	if !strings.Contains(file, old) {
		t.Fatalf("the file has no %q", old)
	}
	expect(t, strings.Replace(file, old, replacement, 1), Options{}, log, summary, phrases...)
}

const payPalFile = `"Date","Time","TimeZone","Name","Type","Status","Currency","Gross","Fee","Net","To Email Address","Transaction ID","Reference Txn ID","Balance Impact"
"06/10/2026","05:00:00","PDT","Globex","Mass Pay Payment","Completed","USD","-2,400.00","-0.25","-2,400.25","ap@globex.example","9XK1","","Debit"
"06/10/2026","05:00:00","PDT","","Bank Deposit to PP Account ","Pending","USD","2,400.25","0.00","2,400.25","","9XK2","9XK1","Credit"
"06/10/2026","05:00:00","PDT","Globex","General Authorization","Pending","USD","-9.00","0.00","-9.00","","9XK3","","Memo"
"06/14/2026","05:00:00","PDT","","User Initiated Withdrawal","Completed","USD","-70.00","0.00","-70.00","","9XK4","","Debit"
`

func TestPayPal(t *testing.T) {
	log := []Dated{paid("9XK1", "240000", "USD", to("ap@globex.example"), func(a *receipt.Action) { a.Confirmed.Fee = "25" })}
	expect(t, payPalFile, Options{}, log, oneMatched, "bank deposit to pp account (1)  $2,400.25", "memo rows", "withdrawal (1)  -$70.00")
	edited(t, payPalFile, "Completed", "Unclaimed", log, oneDiffers)
	edited(t, payPalFile, "ap@globex", "ap@other", log, oneDiffers, "the payee")
	edited(t, payPalFile, "Debit", "Credit", log, oneDiffers, "sign and its direction")
	edited(t, payPalFile, "User Initiated Withdrawal", "Payment Reversal", log, "1 matched, 1 only in the statement")

	june, _ := ParsePeriod("2026-06", "2026-06", nil)
	late := func(clock, zone string) string {
		return payPalFile + `"06/30/2026","` + clock + `","` + zone + `","X","General Payment","Completed","USD","-1.00","0.00","-1.00","","9XK5","","Debit"`
	}
	expect(t, late("16:59:59", "PDT"), Options{Period: june}, log, "1 matched, 1 only in the statement")
	for _, zone := range []string{"PDT", "GMT-07:00", "America/Los_Angeles", "Pacific Time (US & Canada)"} {
		expect(t, late("17:00:00", zone), Options{Period: june}, log, oneMatched, "outside the period (1)")
	}
	stops(t, late("17:00:00", "CST"), Options{Period: june}, log, "give --zone")
}

func TestWise(t *testing.T) {
	const file = `"TransferWise ID",Date,Amount,Currency,Description,"Exchange To","Payee Name","Total fees","Exchange To Amount","Transaction Type","Transaction Details Type"
TRANSFER-501,10-06-2026,-300.00,EUR,"Sent money to Globex",,Globex,0.80,,DEBIT,TRANSFER
FEE-TRANSFER-501,10-06-2026,-0.80,EUR,"Wise Charges for: TRANSFER-501",,,0,,DEBIT,TRANSFER
TRANSFER-502,10-06-2026,-51.20,EUR,"Sent money to Globex",,Globex,1.20,,DEBIT,TRANSFER
TRANSFER-503,11-06-2026,-90.00,EUR,"Sent money to Globex",GBP,Globex,0.00,77.10,DEBIT,TRANSFER
BALANCE-504,11-06-2026,40.00,EUR,"Converted USD to EUR",,,0.00,,CREDIT,CONVERSION
`
	log := []Dated{paid("501", "30000", "EUR", to("globex")), paid("TRANSFER-502", "5000", "EUR"), paid("503", "7710", "GBP")}
	expect(t, file, Options{}, log, "3 matched", "type fee (1)  -€0.80", "type conversion (1)")
	edited(t, file, "FEE-TRANSFER", "TRANSFER", log, "3 matched")
	edited(t, file, "-300.00", "-300.80", log, "2 matched, 1 differing")
	edited(t, file, "11-06-2026", "06-11-2026", log, "2 matched, 1 differing", "dated")
	edited(t, file, ",Globex,", ",Shellco,", log, "2 matched, 1 differing", "the payee")

	const history = `ID,Status,Direction,"Created on","Source fee amount","Source fee currency","Source amount (after fees)","Source currency","Target name","Target amount (after fees)","Target currency"
TRANSFER-501,COMPLETED,OUT,"2026-06-10 12:00:03",0.80,EUR,300.00,EUR,Globex,257.00,GBP
BALANCE_TRANSACTION-7,COMPLETED,NEUTRAL,"2026-06-10 12:00:03",,,10.00,EUR,Us,8.50,GBP
`
	expect(t, history, Options{}, log[:1], oneMatched, "type conversion (1)")
	edited(t, history, "COMPLETED", "REFUNDED", log[:1], oneDiffers)
	edited(t, history, "OUT", "IN", log[:1], oneDiffers)
}

func TestAdyen(t *testing.T) {
	const file = `Psp Reference,Merchant Reference,Creation Date,TimeZone,Type,Modification Reference,Gross Currency,Gross Debit (GC),Gross Credit (GC),Net Currency,Net Debit (NC),Net Credit (NC),Commission (NC)
QFQ1,order-1,2026-06-10 14:00:00,CEST,Settled,CAP1,GBP,,20.00,EUR,,22.90,0.40
QFQ1,order-1,2026-06-11 14:00:00,CEST,Refunded,REF1,GBP,4.00,,EUR,4.60,,
,,2026-06-12 03:00:00,CEST,Fee,Transaction Fees June 2026,,,,EUR,0.22,,
,,2026-06-12 03:00:00,CEST,MerchantPayout,batch 9,,,,EUR,18.08,,
`
	log := []Dated{paid("QFQ1", "2000", "GBP"), paid("REF1", "400", "GBP")}
	expect(t, file, Options{}, log, "2 matched", "type fee (1)  -€0.22", "merchantpayout (1)  -€18.08")
	expect(t, file, Options{}, []Dated{paid("CAP1", "2000", "GBP")}, "1 matched, 1 only in the statement", "REF1  -£4.00")
	expect(t, file+"Total,,,,,2,,4.00,20.00,,22.90,22.90,0.40\n", Options{}, log, "2 matched", "totals or remarks (1)")
	edited(t, file, "QFQ1", `"8,815,000,000,000,001"`, append(log[1:], paid("8815000000000001", "2000", "GBP")), "2 matched")
	edited(t, file, "Refunded", "Chargeback", log[:1], "1 matched, 1 only in the statement", "Chargeback")
	edited(t, file, "Refunded", "RefundedReversed", log, "1 matched, 1 differing")
	edited(t, file, ",,20.00", ",20.00,", log, "1 matched, 1 differing", "the other way")
}

func TestSquare(t *testing.T) {
	const file = `Date,Time,Time Zone,Gross Sales,Tip,Total Collected,Source,Fees,Net Total,Transaction ID,Payment ID,Event Type,Transaction Status
2026-06-10,08:00:00,Eastern Time (US & Canada),$30.00,$3.00,$33.00,API,-$1.26,$31.74,ord1,pay1,Payment,Complete
2026-06-10,09:00:00,Eastern Time (US & Canada),-$8.00,$0.00,-$8.00,API,$0.00,-$8.00,ord2,pay1,Refund,Complete
`
	log := []Dated{paid("pay1", "3300", "CAD", reversed), paid("pay1_r1", "800", "CAD", reversing("pay1"))}
	expect(t, file, Options{}, log, "2 matched")
	expect(t, file, Options{}, log[:1], "1 matched, 1 only in the statement")
	edited(t, file, "Complete", "Voided", log, "1 matched, 1 differing")
}

func TestChase(t *testing.T) {
	const file = `Details,Posting Date,Description,Amount,Type,Balance,Check or Slip #
DEBIT,06/11/2026,"ONLINE DOMESTIC WIRE TRANSFER VIA: FIRST BANK/021000089 A/C: GLOBEX CORP AUSTIN TX REF: WIRE7001 IMAD: 0611B1",-640.00,WIRE_OUTGOING,360.00,,
CHECK,06/12/2026,"CHECK 118",-20.00,CHECK_PAID,340.00,118,
DEBIT,06/12/2026,"ONLINE DOMESTIC WIRE FEE",-25.00,FEE_TRANSACTION,315.00,,
`
	log := []Dated{paid("WIRE7001", "64000", "USD", to("Globex")), paid("118", "2000", "USD")}
	expect(t, file, Options{}, log, "2 matched", "fee_transaction (1)  -$25.00")
	edited(t, file, "GLOBEX", "SHELLCO", log, "1 matched, 1 differing", "the payee")
	edited(t, file, "06/11", "11/06", log, "1 matched, 1 differing", "dated")
}

func TestStripeRefundThatNamesItsCharge(t *testing.T) {
	const file = `id,Type,Source,Amount,Fee,Net,Currency,Created (UTC)
txn_1,charge,ch_1,30.00,1.17,28.83,usd,2026-06-10 12:00
txn_2,refund,ch_1,-5.00,0.00,-5.00,usd,2026-06-10 12:00
`
	log := []Dated{paid("re_1", "500", "USD", reversing("ch_1")), paid("ch_1", "3000", "USD", reversed)}
	expect(t, file, Options{}, log, "2 matched")
	expect(t, file, Options{}, append(log, paid("re_2", "500", "USD", reversing("ch_1"))), "2 matched, 1 only in the log")
	for old, other := range map[string]string{"refund,ch_1": "refund,ch_2", "-5.00,0.00": "-6.00,0.00", "refund": "adjustment", "-5.00,usd,2026-06": "-5.00,usd,2026-09"} {
		edited(t, file, old, other, log, "1 matched, 1 only in the statement, 1 only in the log")
	}
}

func TestStripeTypes(t *testing.T) {
	const head = "balance_transaction_id,currency,gross,fee,reporting_category,source_id,charge_id\ntxn_1,usd,100.00,3.20,charge,ch_1,ch_1\n"
	charge := func(amount, fee string) []Dated {
		return []Dated{paid("ch_1", amount, "USD", func(a *receipt.Action) { a.Confirmed.Fee = fee })}
	}
	for _, source := range []string{"re_1,ch_1", "ch_1,"} {
		file := head + "txn_2,usd,-30.00,-0.87,partial_capture_reversal," + source + "\n"
		expect(t, file, Options{}, charge("7000", "233"), oneMatched)
		expect(t, file, Options{}, charge("10000", ""), oneDiffers, "$100.00 in the log, $70.00 in the statement")
	}
	for kind := range strings.FieldsSeq("reserve_hold reserve_release payment_network_reserve_hold contribution") {
		expect(t, head+"txn_2,usd,-10.00,0,"+kind+",,ch_1\n", Options{}, charge("10000", ""), oneMatched, kind+" (1)  -$10.00  line 3")
	}
	expect(t, head+"txn_2,usd,-100.00,15.00,dispute,du_1,ch_1\n", Options{}, charge("10000", ""), "1 matched, 1 only in the statement")
	expect(t, head+"txn_2,usd,5.00,0,refund_failure,re_1,ch_1\n", Options{}, append(charge("10000", ""), paid("re_1", "500", "USD", reversing("ch_1"))),
		"1 matched, 1 differing", "refund_failure")
	lost, won := either("id,Amount,Amount Refunded,Status,Dispute Status\nch_1,100.00,0.00,Paid,{lost|won}\n")
	expect(t, lost, Options{}, charge("10000", ""), oneDiffers, "disputed")
	expect(t, won, Options{}, charge("10000", ""), oneMatched)
}

func TestStripeUnits(t *testing.T) {
	log := []Dated{paid("ch_1", "5000", "ISK"), paid("ch_2", "5000", "UGX"), paid("ch_3", "50000000", "MGA")}
	const report = "source_id,reporting_category,gross,currency\nch_1,charge,5000.00,isk\nch_2,charge,5000,ugx\nch_3,charge,500000,mga\n"
	expect(t, report, Options{}, log, "3 matched")
	expect(t, "id,amount_minor,currency\nch_1,500000,isk\nch_2,500000,ugx\nch_3,500000,mga\n", Options{}, log, "3 matched")
	expect(t, "id,amount_minor,currency\nb1,5000,isk\n", Options{}, []Dated{paid("b1", "5000", "ISK")}, oneMatched)

	log[0] = paid("ch_1", "500000", "ISK")
	expect(t, report, Options{}, log, "2 matched, 1 differing")
	log[0].Matched = true
	expect(t, report, Options{}, log, "3 matched")
}

const camtFile = `<?xml version="1.0" encoding="UTF-8"?>
<Document xmlns="urn:iso:std:iso:20022:tech:xsd:camt.053.001.08"><BkToCstmrStmt><Stmt>
<Acct><Id><IBAN>DE02120300000000202051</IBAN></Id></Acct>
<Bal><Tp><CdOrPrtry><Cd>OPBD</Cd></CdOrPrtry></Tp><Amt Ccy="EUR">1000.00</Amt><CdtDbtInd>CRDT</CdtDbtInd></Bal>
<Bal><Tp><CdOrPrtry><Cd>CLBD</Cd></CdOrPrtry></Tp><Amt Ccy="EUR">168.50</Amt><CdtDbtInd>CRDT</CdtDbtInd></Bal>
<Ntry><Amt Ccy="EUR">800.00</Amt><CdtDbtInd>DBIT</CdtDbtInd><Sts><Cd>BOOK</Cd></Sts><BookgDt><Dt>2026-06-11</Dt></BookgDt>
 <NtryDtls><TxDtls><Refs><EndToEndId>NOTPROVIDED</EndToEndId></Refs>
  <RltdPties><Cdtr><Pty><Nm>Müller Bau GmbH</Nm></Pty></Cdtr></RltdPties><RmtInf><Ustrd>Miete RENT0610</Ustrd></RmtInf></TxDtls></NtryDtls></Ntry>
<Ntry><Amt Ccy="EUR">30.00</Amt><CdtDbtInd>DBIT</CdtDbtInd><Sts><Cd>BOOK</Cd></Sts><BookgDt><Dt>2026-06-11</Dt></BookgDt><NtryDtls>
 <TxDtls><Refs><EndToEndId>b1</EndToEndId></Refs><Amt Ccy="EUR">10.00</Amt></TxDtls>
 <TxDtls><Refs><EndToEndId>b2</EndToEndId></Refs><AmtDtls><TxAmt><Amt Ccy="EUR">20.000</Amt></TxAmt></AmtDtls></TxDtls></NtryDtls></Ntry>
<Ntry><Amt Ccy="EUR">1.50</Amt><CdtDbtInd>DBIT</CdtDbtInd><Sts><Cd>BOOK</Cd></Sts><BookgDt><Dt>2026-06-30</Dt></BookgDt>
 <BkTxCd><Domn><Cd>ACMT</Cd><Fmly><Cd>MDOP</Cd><SubFmlyCd>CHRG</SubFmlyCd></Fmly></Domn></BkTxCd></Ntry>
</Stmt></BkToCstmrStmt></Document>
`

func TestCAMT(t *testing.T) {
	log := []Dated{rent[0], paid("b1", "1000", "EUR"), paid("b2", "2000", "EUR")}
	expect(t, camtFile, Options{}, log, "3 matched", "type fee (1)  -€1.50  line 4")
	if tally, _ := compare(t, camtFile, Options{}, log...); tally.Layout != "camt.053" || tally.Hints != nil {
		t.Errorf("%+v", tally)
	}
	for old, other := range map[string]string{
		"DBIT": "CRDT", "<Cd>BOOK</Cd>": "PDNG", "BOOK": "INFO", "<Sts>": "<RvslInd>true</RvslInd><Sts>", "<RmtInf>": "<RtrInf/><RmtInf>",
		"Müller Bau": "Shellco", "2026-06-11": "2026-09-11", `"EUR">800`: `"USD">800`,
	} {
		edited(t, camtFile, old, other, log, "2 matched, 1 differing")
	}
	edited(t, camtFile, ">30.00", ">930.00", log, "1 matched, 2 duplicated", "one row for 2 payments", "miss the closing balance by 900.00")
	stops(t, camtFile[:len(camtFile)-60], Options{}, log, "unexpected EOF")
}

func TestOFX(t *testing.T) {
	const file = "OFXHEADER:100\nDATA:OFXSGML\nCHARSET:1252\n\n<OFX><BANKMSGSRSV1><STMTTRNRS><STMTRS><CURDEF>EUR\n<BANKTRANLIST>\n" +
		"<STMTTRN><TRNTYPE>DEBIT<DTPOSTED>20260611093000.000[-5:EST]<TRNAMT>-800,00<FITID>90001<NAME>M\xfcller Bau &amp; Co<MEMO>Rent RENT0610 <- June</STMTTRN>\n" +
		"<STMTTRN><TRNTYPE>SRVCHG</TRNTYPE><DTPOSTED>20260630</DTPOSTED><TRNAMT>-1.500</TRNAMT><FITID>90002</FITID></STMTTRN>\n" +
		"</BANKTRANLIST></STMTRS></STMTTRNRS></BANKMSGSRSV1></OFX>\n"
	expect(t, file, Options{}, rent, oneMatched, "srvchg (1)  -€1.50  line 2")
	expect(t, file, Options{}, []Dated{paid("90001", "80000", "EUR")}, oneMatched)
	for old, other := range map[string]string{
		"-800": "800", "DEBIT": "CREDIT", "20260611": "20260911", "M\xfcller Bau": "Shellco", "<STMTTRN>": "<STMTTRNP>",
		"<FITID>": "<CURRENCY><CURSYM>USD</CURRENCY><FITID>", "<NAME>": "<CORRECTFITID>8<CORRECTACTION>DELETE<NAME>",
	} {
		edited(t, file, old, other, rent, oneDiffers)
	}
	stops(t, strings.TrimSuffix(file, "</OFX>\n"), Options{}, rent, "cut short")
}
