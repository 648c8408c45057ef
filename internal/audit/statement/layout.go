package statement

import (
	"regexp"
	"slices"
	"strings"

	"github.com/counterfoil/counterfoil/internal/audit/statement/sheet"
)

// A layout is one kind of download. Headers and types are folded, and in lists that are
// set off by spaces.
type layout struct {
	name string
	// marks are the headers by which it is known. Any one of the lists will do.
	marks   []string
	formats []sheet.Format // or else the formats that have it
	// provider is a word in the provider of the payments that it covers, and ids fits
	// their provider ids. A bank's layout has neither, and may cover any payment.
	provider string
	ids      func() *regexp.Regexp
	// columns gives each role's headers, the likeliest first.
	columns map[role]string
	flow    flow
	dates   order // of day and month, if it is fixed
	// own are the types of dealings between the account's holder and the provider.
	own words
	// adjust rewrites a row to say what the columns alone do not.
	adjust func(r *record, cell func(header string) string)
}

// A flow says what the sign of an amount means.
type flow int

const (
	// unstated: the file may show payments with either sign.
	unstated flow = iota
	// signed: money out is negative.
	signed
	// marked: a column says which way each amount went.
	marked
	// collected: the provider takes payments for the holder, and a row's type says which way it went.
	collected
)

var layouts = []*layout{
	stripeBalance,
	stripePayments,
	{
		name: "paypal", provider: "paypal", flow: signed, adjust: adjustPayPal,
		marks: []string{"transactionid referencetxnid", "transactionid balanceimpact", "transactionid timezone name type status"},
		columns: map[role]string{
			colID: "transactionid", colAmount: "gross amount", colCurrency: "currency", colFee: "fee",
			colDate: "date", colTime: "time", colZone: "timezone", colStatus: "status", colType: "type description",
			colDirection: "balanceimpact", colPayee: "name", colEmail: "toemailaddress",
		},
		own: wordsOf(`generalwithdrawal generalwithdrawalbankaccount generalwithdrawalbanktransfer userinitiatedwithdrawal autosweep
			generalcardwithdrawal generalcreditcardwithdrawal reversalofachwithdrawaltransaction
			bankdeposittoppaccount generalcarddeposit generalcreditcarddeposit reversalofachdeposit
			generalcurrencyconversion userinitiatedcurrencyconversion conversiontocovernegativebalance
			accountholdforopenauthorization accountholdforopenauthorisation accountholdforachdeposit holdonavailablebalance generalhold
			generalholdrelease reversalofgeneralaccounthold reservehold reserverelease paymenthold paymentrelease paymentreviewhold
			paymentreviewrelease feereversal feerefund paymentfee partnerfee chargebackfee disputefee`),
	},
	{
		name: "wise-statement", provider: "wise", flow: signed, dates: order{dayFirst: true}, adjust: adjustWise, own: wiseOwn,
		marks: []string{"transferwiseid", "wiseid"},
		columns: map[role]string{
			colID: "transferwiseid wiseid", colAmount: "amount", colCurrency: "currency", colFee: "totalfees", colDate: "datetime date",
			colStatus: "status", colType: "transactiondetailstype", colDirection: "transactiontype", colPayee: "payeename", colAccount: "payeeaccountnumber",
			colOtherAmount: "exchangetoamount", colOtherCurrency: "exchangeto",
		},
	},
	{
		name: "wise-history", provider: "wise", flow: marked, adjust: adjustWise, own: wiseOwn,
		marks: []string{"sourceamountafterfees direction"},
		columns: map[role]string{
			colID: "id", colAmount: "sourceamountafterfees", colCurrency: "sourcecurrency", colFee: "sourcefeeamount",
			colFeeCurrency: "sourcefeecurrency", colDate: "createdon", colStatus: "status", colDirection: "direction", colPayee: "targetname",
			colOtherAmount: "targetamountafterfees", colOtherCurrency: "targetcurrency",
		},
	},
	{
		name: "adyen", provider: "adyen", flow: collected, adjust: adjustAdyen,
		marks: []string{"pspreference grossdebitgc grosscreditgc"},
		columns: map[role]string{
			colID: "pspreference", colAmount: "grossdebitgc", colCredit: "grosscreditgc", colCurrency: "grosscurrency",
			colFee: "commissionnc", colFeeCurrency: "netcurrency", colDate: "creationdate", colZone: "timezone", colType: "type",
		},
		own: wordsOf(`fee misccosts paymentcost authorisationschemefee invoicededuction merchantpayout bankinstructionreturned
			internalcompanypayout depositcorrection reserveadjustment balancetransfer matchedstatement merchantpayin`),
	},
	{
		name: "square", provider: "square", flow: collected, adjust: adjustSquare,
		marks: []string{"totalcollected transactionid"},
		columns: map[role]string{
			colID: "paymentid transactionid", colAmount: "totalcollected", colFee: "fees",
			colDate: "date", colTime: "time", colZone: "timezone", colStatus: "transactionstatus", colType: "eventtype",
		},
	},
	{
		name: "chase", flow: signed, dates: order{monthFirst: true}, adjust: adjustChase, own: wordsOf("feetransaction fee"),
		marks: []string{"details postingdate description checkorslip", "transactiondate postdate description category type"},
		columns: map[role]string{
			colID: "checkorslip", colText: "description", colAmount: "amount", colDate: "postingdate transactiondate",
			colStatus: "status", colType: "type", colDirection: "details",
		},
	},
	{
		formats: []sheet.Format{sheet.CAMT, sheet.OFX}, flow: signed, own: wordsOf("fee srvchg interest int"),
		columns: map[role]string{
			colID: "id", colOtherIDs: "otherids", colText: "text", colAmount: "amount", colCurrency: "currency", colDate: "date",
			colStatus: "status", colType: "type", colPayee: "payee", colAccount: "account",
			colOtherAmount: "otheramount", colOtherCurrency: "othercurrency",
		},
	},
}

// stripeBalance has a row for each movement of the balance, whatever its cause.
var stripeBalance = &layout{
	name: "stripe-balance", provider: "stripe", ids: stripeID, flow: collected, adjust: adjustStripe, columns: stripeColumns,
	marks: []string{"reportingcategory", "balancetransactionid", "source type net", "sourceid type net"},
	own: wordsOf(`fee stripefee stripefxfee networkcost tax taxfee taxfund feecreditfunding contribution climateorderpurchase climateorderrefund
		payout payoutcancel payoutfailure payoutreversal payoutminimumbalancehold payoutminimumbalancerelease topup topupreversal
		riskreservedfunds reservedfunds connectreservedfunds reservetransaction reservehold reserverelease
		paymentnetworkreservehold paymentnetworkreserverelease issuingauthorizationhold issuingauthorizationrelease
		advance advancefunding anticipationrepayment currencyconversion partialcapturereversal`),
}

// stripePayments has a row for each attempt to charge, with what was refunded of it.
var stripePayments = &layout{
	name: "stripe-payments", provider: "stripe", ids: stripeID, flow: collected, adjust: adjustStripe, columns: stripeColumns,
	marks: []string{"amountrefunded status"},
}

var stripeColumns = map[role]string{
	colID: anyTable.columns[colID] + " sourceid source", colAmount: signedNames, colMinor: anyTable.columns[colMinor],
	colCurrency: anyTable.columns[colCurrency], colFee: "fee", colFeeCurrency: "convertedcurrency feecurrency", colRefunded: "amountrefunded",
	colDate: anyTable.columns[colDate], colStatus: "status", colType: "reportingcategory type", colRef: anyTable.columns[colRef],
}

var wiseOwn = wordsOf("fee conversion moneyadded balanceinterest balancecashback accrualcharge")

// Headers of an amount with its own sign, and of one that is only money out.
const (
	signedNames = "gross amount grossamount transactionamount betrag umsatz brutto bedrag montant importe importo belopp kwota "
	debitNames  = "debit debitamount amountdebit paidout moneyout withdrawal withdrawals outflow soll belastung cargo addebiti"
)

// anyTable is the layout of every other file. A header that ends in * may go on.
var anyTable = &layout{
	columns: map[role]string{
		colID: `providerid id balancetransactionid transactionid paymentid chargeid paymentintentid reference paymentreference endtoendid
			transactionreference transaktionscode`,
		colText: `description transactiondescription narrative memo verwendungszweck mededelingen omschrijving libelle concepto causale
			beschreibung buchungstext details`,
		colAmount: signedNames + debitNames,
		colCredit: "credit creditamount amountcredit paidin moneyin deposit deposits inflow haben gutschrift abono accrediti",
		colMinor:  "amountminor amountcents",
		colFee:    "fee", colFeeCurrency: "feecurrency", colRefunded: "amountrefunded",
		colCurrency: "currency currencycode ccy wahrung waehrung devise moneda divisa munt",
		colDate: `createdutc createddateutc timeutc dateutc created createddate createdat date transactiondate bookingdate postingdate posteddate
			timestamp datetime completeddate paymentdate buchungstag buchungsdatum datum fecha valuedate`,
		colTime: "time uhrzeit", colZone: "timezone zeitzone",
		colStatus: "status state transactionstatus paymentstatus transferstatus payoutstatus buchungsstatus statut estado stato",
		colType:   "reportingcategory type transactiontype typ",
		colRef:    "actionref counterfoilactionrefmetadata paymentmetadatacounterfoilactionref actionrefmetadata paymentmetadataactionref",
		colDirection: `direction debitcredit* creditdebit* drcr crdr dc cd cdtdbtind inout afbij sollhaben* sh sens
			balanceimpact auswirkungaufguthaben`,
		colPayee: `payee payeename beneficiary beneficiaryname recipient recipientname counterparty counterpartyname creditor creditorname
			vendor vendorname supplier suppliername paidto beguenstigter* begunstigter* empfanger empfaenger zahlungsempfanger*
			zahlungsempfaenger* auftraggeberempfanger namezahlungsbeteiligter naamomschrijving naamtegenpartij naam beneficiaire beneficiario name`,
		colAccount: `payeeiban payeeaccount* beneficiaryiban beneficiaryaccount* recipientiban recipientaccount* counterpartyiban
			counterpartyaccount* creditoriban kontonummeriban ibanzahlungsbeteiligter tegenrekening*`,
		colEmail:   "payeeemail recipientemail",
		colBalance: "balance runningbalance runningbal saldo* solde kontostand",
	},
	own: wordsOf(`fee stripefee stripefxfee networkcost tax taxfee payout payoutcancel payoutfailure payoutreversal payoutminimumbalancehold
		payoutminimumbalancerelease riskreservedfunds reservedfunds connectreservedfunds reservetransaction topup topupreversal`),
}

func layoutOf(format sheet.Format, folded []string) *layout {
	headed := func(marks string) bool {
		return !slices.ContainsFunc(strings.Fields(marks), func(mark string) bool { return !slices.Contains(folded, mark) })
	}
	for _, l := range layouts {
		if slices.Contains(l.formats, format) || slices.ContainsFunc(l.marks, headed) {
			return l
		}
	}
	return anyTable
}
