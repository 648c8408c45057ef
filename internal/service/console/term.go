package console

import (
	"slices"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"

	"github.com/counterfoil/counterfoil/internal/format/wire"
	"github.com/counterfoil/counterfoil/receipt"
)

const (
	shortestHash = 6  // digits by which a hash can be found
	maxWords     = 16 // of one name
)

// fold makes one spelling of those that differ in letter case or width.
func fold(s string) string { return strings.ToLower(norm.NFKC.String(strings.TrimSpace(s))) }

// wordsOf splits a name into runs of letters and runs of digits, so that 1042 finds
// order:1042 and INV1042 alike.
func wordsOf(folded string) (words []string) {
	for _, run := range strings.FieldsFunc(folded, func(c rune) bool { return !unicode.In(c, unicode.L, unicode.M, unicode.N) }) {
		// A long mixture of both is a token such as a hash, whose pieces mean nothing.
		if letters := strings.TrimRight(run, "0123456789"); letters != "" && letters != run && !strings.ContainsAny(letters, "0123456789") {
			words, run = append(words, letters), run[len(letters):]
		}
		words = append(words, run)
	}
	return words[:min(len(words), maxWords)]
}

// hashTerm is the term for every hash that begins as this one does. No word can be the same.
func hashTerm(hash string) string { return "\x00" + hash[:shortestHash] }

// hashesOf returns those by which a receipt may be known: its own, which is also a claim's,
// a revision's or a request's id; an action's ref; a provider's key; a request's fingerprint.
func hashesOf(e *wire.Entry) []string {
	r, hashes := &e.Receipt, []string{e.ID}
	if r.Attempt == 1 {
		hashes = append(hashes, r.Ref)
	}
	if r.IdempotencyKey != "" {
		hashes = append(hashes, r.IdempotencyKey)
	}
	if r.Kind == receipt.KindRequest {
		hashes = append(hashes, r.Intent.Fingerprint())
	}
	return hashes
}

// namesOf returns a receipt's names, which are found by any of their words, and its ids, which are found whole.
func namesOf(r *receipt.Receipt) (names, ids []string) {
	names, ids = []string{r.OrderID, r.DeliveryID}, []string{r.ProviderID, r.Confirmed.PaymentHash, r.Context.Task, r.Context.Event}
	if in := r.Intent; in != nil && r.Attempt <= 1 {
		if names, ids = append(names, in.Scope, in.ID), append(ids, in.Agent); in.Payment != nil {
			ids = append(ids, in.Payment.Payee)
		}
	}
	if r.Dispatch != nil {
		ids = append(ids, r.Dispatch.ID)
	}
	return names, ids
}

func (t *terms) add(e *wire.Entry) {
	names, ids := namesOf(&e.Receipt)
	var all []string
	for i, value := range slices.Concat(names, ids) {
		if value == "" {
			continue
		}
		if all = append(all, fold(value)); i < len(names) {
			all = append(all, wordsOf(all[len(all)-1])...)
		}
	}
	for _, hash := range hashesOf(e) {
		all = append(all, hashTerm(hash))
	}
	slices.Sort(all)
	for _, term := range slices.Compact(all) {
		t.post(term, e.Receipt.Seq)
	}
}
