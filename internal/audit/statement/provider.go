package statement

import (
	"cmp"
	"strings"

	"github.com/counterfoil/counterfoil/internal/text"
)

var (
	stripeID = text.Pattern(`^(pi|ch|py|re|pyr|tr|po|txn)_`)
	chargeID = text.Pattern(`^(pi|ch|py)_`)
	refundID = text.Pattern(`^(re|pyr)_`)
)

// partialCapture is the type of Stripe's row that takes back the part of a charge that
// was not captured. The charge's own row has the whole amount.
const partialCapture = "partialcapturereversal"

func adjustStripe(r *record, cell func(string) string) {
	kind := fold(r[colType])
	var ids, parents []string
	ownRefund := false
	for _, id := range []string{cmp.Or(cell("sourceid"), cell("source")), cell("chargeid"), r[colID], cmp.Or(cell("paymentintentid"), cell("paymentintent"))} {
		// The row of a refund or a dispute names the charge too, and is not that charge.
		if !chargeTypes[kind] && chargeID().MatchString(id) {
			parents = append(parents, id)
		} else {
			ids, ownRefund = append(ids, id), ownRefund || refundID().MatchString(id)
		}
	}
	if r.setIDs(ids...); !ownRefund || kind == partialCapture {
		r[colParents] = strings.Join(parents, "\n")
	}
	if !chargeTypes[kind] {
		r[colRef] = cmp.Or(cell("refundmetadatacounterfoilactionref"), cell("refundmetadataactionref"))
	}
	// The log has what the customer paid, before any exchange.
	if amount, currency := cell("customerfacingamount"), cell("customerfacingcurrency"); amount != "" && currency != "" {
		r[colFeeCurrency] = cmp.Or(r[colFeeCurrency], r[colCurrency])
		r[colAmount], r[colCurrency] = amount, currency
	}
	switch status, dispute := statuses[fold(r[colStatus])], fold(cell("disputestatus")); {
	case strings.EqualFold(cell("captured"), "false") && status != void && status != refunded:
		r[colStatus] = "uncaptured"
	case dispute != "" && dispute != "won" && !strings.HasPrefix(dispute, "warning"): // an inquiry takes no money
		r[colStatus] = "disputed"
	}
}

func adjustPayPal(r *record, _ func(string) string) {
	if fold(r[colDirection]) == "memo" || fold(r[colType]) == "shoppingcartitem" {
		r[colDirection], r[colStatus] = "", memo
	}
}

// adjustWise reads ids such as TRANSFER-1394000001, whose number is the id in Wise's API.
func adjustWise(r *record, cell func(string) string) {
	id, fee := strings.CutPrefix(r[colID], "FEE-")
	switch kind, number, _ := strings.Cut(id, "-"); {
	case fee || strings.HasPrefix(cell("description"), "Wise Charges for"): // which may have the transfer's own id
		r[colID], r[colParents], r[colType] = "FEE-"+id, id, "fee"
	case fold(r[colDirection]) == "neutral":
		r[colDirection], r[colType] = "", "conversion"
	case kind == "BALANCE":
		r[colType] = cmp.Or(r[colType], "conversion")
	case kind == "TRANSFER" || kind == "CARD" || kind == "CARD_TRANSACTION":
		r[colOtherIDs], r[colPayee] = number, cmp.Or(r[colPayee], cell("merchant"))
	}
}

// adjustAdyen reads the settlement details report. Psp Reference is the payment's in
// every row, and Modification Reference that of its capture, refund or chargeback.
func adjustAdyen(r *record, cell func(string) string) {
	if r[colAmount] == "" && r[colCredit] == "" && fold(r[colType]) != "settled" { // fees and payouts have only a net amount
		r[colAmount], r[colCredit], r[colCurrency] = cell("netdebitnc"), cell("netcreditnc"), cell("netcurrency")
	}
	if fold(r[colType]) == "settled" {
		r.setIDs(r[colID], cell("modificationreference"))
		if ref := cell("merchantreference"); len(ref) == 64 {
			r[colRef] = ref
		}
		return
	}
	r.setIDs(cmp.Or(cell("modificationreference"), r[colID]))
	if fold(r[colType]) != "refunded" {
		r[colStatus] = r[colType]
	}
}

// adjustSquare reads the transactions report, where a refund has the ids of its payment.
func adjustSquare(r *record, cell func(string) string) {
	ids := append(strings.Fields(strings.ReplaceAll(r[colID], ",", " ")), cell("transactionid"))
	if r.setIDs(ids...); refundTypes[fold(r[colType])] {
		r[colID], r[colOtherIDs], r[colParents] = "", "", strings.Join(ids, "\n")
	}
}

var wirePayee = text.Pattern(`A/C: ?(.+?)( (REF|IMAD|TRN|SSN):|$)`)

func adjustChase(r *record, cell func(string) string) {
	if m := wirePayee().FindStringSubmatch(cell("description")); m != nil {
		r[colPayee] = m[1]
	}
}
