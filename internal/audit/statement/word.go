package statement

import (
	"slices"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"

	"github.com/counterfoil/counterfoil/internal/text"
)

// fold drops what differs between two spellings of a name: case, accents and punctuation.
func fold(name string) string {
	return strings.Map(func(c rune) rune {
		if unicode.IsLetter(c) || unicode.IsDigit(c) {
			return unicode.ToLower(c)
		}
		return -1
	}, norm.NFD.String(name))
}

// words is a set of folded words.
type words map[string]bool

func wordsOf(list string) words {
	return meanings(map[bool]string{true: list})
}

// meanings turns a list of words for each meaning into the meaning of each word.
func meanings[T comparable](lists map[T]string) map[string]T {
	of := map[string]T{}
	for meaning, list := range lists {
		for word := range strings.FieldsSeq(list) {
			of[word] = meaning
		}
	}
	return of
}

// A status is what a row says came of a payment.
type status int

const (
	unfamiliar   status = iota // never read as paid
	moved                      // the money moved
	open                       // it may yet move
	void                       // it never moved
	undone                     // it moved and came back
	refunded                   // it moved, and all was refunded
	partRefunded               // it moved, and some was refunded
)

// memo is the status of a row that is only for information.
const memo = "memo"

var statuses = meanings(map[status]string{
	moved: `paid succeeded success successful complete completed settled captured booked book posted cleared executed processed available
		reconciled done ok sent outgoingpaymentsent gebucht umsatzgebucht ausgefuhrt abgeschlossen bezahlt geboekt voltooid betaald
		comptabilise execute termine paye completado pagado contabilizado eseguito completato`,
	open: `pending processing uncaptured requirescapture authorized authorised unknown scheduled intransit inprogress onhold held unclaimed
		uncleared vorgemerkt umsatzvorgemerkt ausstehend inbehandeling enattente pendiente`,
	void: memo + ` failed canceled cancelled declined denied rejected refused blocked expired void voided incomplete requirespaymentmethod
		requiresconfirmation requiresaction abgelehnt fehlgeschlagen geweigerd geannuleerd mislukt annule refuse rejete rechazado cancelado`,
	undone: `returned reversed reversal reverted recalled bounced bouncedback chargedback chargeback disputed storniert zuruckgebucht rucklastschrift
		gestorneerd teruggeboekt retourne devuelto stornato`,
	refunded:     "refunded fullyrefunded",
	partRefunded: "partiallyrefunded partlyrefunded partialrefund",
})

// unpaid reports whether a word, even outside a status column, says that a row was not paid.
func unpaid(word string) bool {
	s := statuses[word]
	return (s == open || s == void || s == undone) && word != "unknown" && word != "authorized" && word != "authorised" && word != "scheduled" && word != memo
}

// feeWords say that a row is what a payment cost, and not the payment.
var feeWords = wordsOf("fee fees srvchg commission gebuhr gebuhren gebuehr entgelt frais kosten comision commissione") //nolint:misspell // Spanish, without its accent

func mentionsFee(text string) bool {
	return slices.ContainsFunc(strings.FieldsFunc(text, func(c rune) bool { return !unicode.In(c, unicode.L, unicode.M) }),
		func(word string) bool { return feeWords[fold(word)] })
}

var (
	answers     = meanings(map[bool]string{true: "true yes y 1 ja", false: "false no n 0 nein"})
	paidHeaders = wordsOf("paid captured settled booked posted completed")
)

// A way is the direction of money, as the sign that a bank gives it.
type way int

const (
	outward way = -1
	inward  way = 1
)

var ways = meanings(map[way]string{
	outward: "d db dr dbit debit debet debito out outgoing outbound outflow withdrawal af s soll belastung ausgang cargo addebito check",
	inward:  "c cr crdt credit credito in incoming inbound inflow deposit bij h haben gutschrift eingang abono accredito dslip",
})

// Folded types. Any other is a movement that the log must explain, unless it is one of
// the layout's own.
var (
	chargeTypes = words{"": true, "charge": true, "payment": true, "settled": true}
	refundTypes = wordsOf("refund refunded paymentrefund")
	// returnType fits a row that gives a payment back, as a refund in the log may.
	returnType = text.Pattern(`return|revers|retour|storn|rucklast|ruecklast|ruckbuch|ruckuberw`)
	// failureType fits a row that no success in the log can account for.
	failureType = text.Pattern(`chargeback|dispute|fail|cancel|reject|bounce|adjustment|^refund.*revers`)
	// besideType fits those of a layout's own types that may quote a payment without being it.
	besideType = text.Pattern(`fee|srvchg|cost|hold|reserve`)
)
