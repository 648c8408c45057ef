package statement

import (
	"errors"
	"regexp"
	"slices"
	"strings"
)

// A Layout is the kind of file that a statement is.
type Layout string

const (
	anyCSV Layout = "csv"
	// stripeBalance has a row for each movement of the balance, whatever its cause.
	stripeBalance Layout = "stripe-balance"
	// stripePayments has a row for each attempt to charge, with what was refunded of it.
	stripePayments Layout = "stripe-payments"
)

func layoutOf(header []string, c columns) (Layout, error) {
	headed := func(name string) bool {
		return slices.ContainsFunc(header, func(h string) bool { return fold(h) == name })
	}
	switch {
	case headed("reportingcategory") || headed("balancetransactionid"):
		if !slices.ContainsFunc([]role{colSource, colIntent, colCharge, colRef}, c.has) && fold(header[c.at[colID]]) == "balancetransactionid" {
			return "", errors.New("this Stripe report does not say which payment a row is: download it again with the columns source_id and payment_intent_id")
		}
		return stripeBalance, nil
	case c.has(colSource) && c.has(colType) && headed("net"):
		return stripeBalance, nil
	case c.has(colRefunded) && c.has(colStatus):
		return stripePayments, nil
	}
	return anyCSV, nil
}

var (
	stripeID = regexp.MustCompile(`^(pi|ch|py|re|pyr|tr|po|txn)_`)
	chargeID = regexp.MustCompile(`^(pi|ch|py)_`)
)

// Folded values of the type and status columns. Any other type is a movement
// that the log must explain, and any other status means that the money moved.
var (
	chargeTypes = []string{"", "charge", "payment"}
	// ownTypes are dealings between the account's holder and the provider.
	ownTypes = strings.Fields(`fee stripefee stripefxfee networkcost tax taxfee payout payoutcancel payoutfailure
		payoutreversal payoutminimumbalancehold payoutminimumbalancerelease riskreservedfunds reservedfunds
		connectreservedfunds reservetransaction topup topupreversal`)
	voidStatuses = strings.Fields(`failed canceled cancelled declined denied rejected blocked expired void voided
		incomplete requirespaymentmethod requiresconfirmation requiresaction`)
	openStatuses = strings.Fields("pending processing uncaptured requirescapture authorized unknown")
)

// identifiers returns the names by which the log may know a row, the best first.
func (st *Statement) identifiers(cell func(role) string, charge bool) (ids []string, ref string) {
	roles := []role{colID}
	if st.layout != anyCSV {
		roles = []role{colSource, colCharge, colID, colIntent}
	}
	for _, r := range roles {
		// The row of a refund or a dispute names the charge too, and is not that charge.
		if id := cell(r); id != "" && !slices.Contains(ids, id) && (charge || st.layout == anyCSV || !chargeID.MatchString(id)) {
			ids = append(ids, id)
		}
	}
	if charge || st.layout == anyCSV {
		return ids, cell(colRef)
	}
	return ids, cell(colRefundRef)
}
