package statement

import (
	"cmp"
	"slices"
	"strings"
	"unicode"

	"github.com/counterfoil/counterfoil/internal/text"
)

// A form is a way of naming a payee. Only two of one form can be seen to differ.
type form int

const (
	byName form = iota
	byEmail
	byIBAN
	byCode // such as acct_1PqR or 7001234
)

var (
	iban = text.Pattern(`^[a-z]{2}\d\d([a-z0-9]{0,20}\d{6}[a-z0-9]{0,10})?$`)
	code = text.Pattern(`^\S*(\d{4}|_[A-Za-z]*\d\w{3})\S*$|^\d+$`)
	// Banks write Müller as MUELLER or MULLER.
	umlauts    = strings.NewReplacer("ae", "a", "oe", "o", "ue", "u", "ß", "ss")
	legalForms = wordsOf(`the and inc incorporated llc llp lp ltd limited plc co corp corporation company gmbh ag kg ug se bv nv sa sas sarl
		srl spa sl ab as aps oy pty pte com www`)
)

func formOf(payee string) form {
	switch {
	case strings.Contains(payee, "@"):
		return byEmail
	case iban().MatchString(fold(payee)):
		return byIBAN
	case code().MatchString(payee):
		return byCode
	}
	return byName
}

// nameWords returns the words that tell one name from another.
func nameWords(name string) (kept []string) {
	for word := range strings.FieldsFuncSeq(name, func(c rune) bool { return unicode.IsSpace(c) || strings.ContainsRune("-_/,*:&()", c) }) {
		if word = fold(strings.TrimSuffix(strings.ToLower(word), ".com")); word != "" && !legalForms[word] {
			kept = append(kept, umlauts.Replace(word))
		}
	}
	return kept
}

// samePayee lets one name have more words than the other, and a bank cut a long one short.
func samePayee(log, statement string) bool {
	if strings.EqualFold(log, statement) || formOf(log) == byEmail {
		return strings.EqualFold(log, statement)
	}
	const shortestCut = 18
	ours, theirs := nameWords(log[strings.LastIndexByte(log, ':')+1:]), nameWords(statement) // as in vendor:acme
	within := func(some, all []string) bool {
		return !slices.ContainsFunc(some, func(word string) bool { return !slices.Contains(all, word) })
	}
	whole, cut := strings.Join(ours, ""), strings.Join(theirs, "")
	return whole != "" && cut != "" && (whole == cut || formOf(log) == byName &&
		(within(ours, theirs) || within(theirs, ours) || len(statement) >= shortestCut && strings.HasPrefix(whole, cut)))
}

// checkPayee compares the payee that was authorized, and the one that was confirmed.
func (t *TieOut) checkPayee(p *pair) {
	c, r := p.claim, p.row
	name, account, email := r.cells[colPayee], r.cells[colAccount], r.cells[colEmail]
	// Where money came in, the statement names the payer.
	if c.Refund || r.directed && r.way() == inward || cmp.Or(name, account, email) == "" {
		return
	}
	if formOf(account) != byIBAN && !slices.ContainsFunc(c.Payees, func(payee string) bool { return samePayee(payee, account) }) {
		account = "" // a number of one bank's, which a provider's code for the payee need not be
	}
	for _, payee := range c.Payees {
		cells := []string{name, account, email}
		if slices.ContainsFunc(cells, func(cell string) bool { return samePayee(payee, cell) }) {
			continue
		}
		if isNamed(r.from.named, colPayee) && name != "" {
			cells = cells[:1]
		} else if cells = slices.DeleteFunc(cells, func(cell string) bool {
			// A name that quotes the payment's id is a description.
			return cell == "" || formOf(cell) != formOf(payee) || slices.Contains(quotedIDs(cell), c.ProviderID)
		}); len(cells) == 0 {
			t.tally.hint(r.from.name + " names some payees in another form than the log (name, IBAN, e-mail or code), and those were not compared")
			continue
		}
		p.differs("the payee ", payee, cells[0])
		p.hint = "if the log calls its payees something else than the statement does, leave them out with --column payee="
	}
}
