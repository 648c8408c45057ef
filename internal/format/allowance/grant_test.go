package allowance_test

import (
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"iter"
	"os"
	"strings"
	"testing"

	"github.com/go-jose/go-jose/v4"

	"github.com/counterfoil/counterfoil/internal/format/allowance"
	"github.com/counterfoil/counterfoil/internal/test/forge"
	"github.com/counterfoil/counterfoil/internal/test/logtest"
	"github.com/counterfoil/counterfoil/receipt"
)

func encode(data []byte) string { return base64.RawURLEncoding.EncodeToString(data) }

func hash(s string) string {
	sum := sha256.Sum256([]byte(s))
	return encode(sum[:])
}

func jwkOf(name string) string {
	data, _ := jose.JSONWebKey{Key: forge.Key(name).Public()}.MarshalJSON()
	return string(data)
}

func disclosure(value string) (part, mark string) {
	part = encode([]byte(`["salt",` + value + `]`))
	return part, fmt.Sprintf(`{"...":%q}`, hash(part))
}

func sign(signer, claims string) string {
	signed := encode([]byte(`{"alg":"EdDSA"}`)) + "." + encode([]byte(claims))
	return signed + "." + encode(ed25519.Sign(forge.Key(signer), []byte(signed))) + "~"
}

// token returns an SD-JWT of a mandate, bound to the token parent if there is one.
func token(signer, mandate, parent string) string {
	part, mark := disclosure(strings.Replace(mandate, `"cnf":{}`, `"cnf":{"jwk":`+jwkOf("agent")+`}`, 1))
	if parent != "" {
		parent = fmt.Sprintf(`,"sd_hash":%q`, hash(parent))
	}
	return sign(signer, `{"delegate_payload":[`+mark+`]`+parent+`}`) + part + "~"
}

func chain(parent, mandate string) string { return parent + "~" + token("agent", mandate, parent) }

func closed(transaction string, amount int) string {
	return fmt.Sprintf(`{"vct":"mandate.payment.1","transaction_id":%q,"payee":{"id":"a"},"payment_amount":{"amount":%d,"currency":"USD"},"payment_instrument":{"id":"card"}}`,
		transaction, amount)
}

func payees(list string) string { return `{"type":"payment.allowed_payees","allowed":[` + list + `]}` }

var (
	oneUse    = token("user", open(amounts, payees(`{"id":"a"},{"id":"b"}`), `{"type":"payment.reference","conditional_transaction_id":"r"}`), "")
	recurring = token("user", open(amounts, budget, monthly), "")

	payeeA, markA = disclosure(`{"id":"a"}`)
	payeeB, markB = disclosure(`{"id":"b"}`)
	// selective allows two payees, each of which its holder may keep back.
	selective = token("user", open(amounts, payees(markA+","+markB)), "")
)

func TestChain(t *testing.T) {
	const within = `{"currency":"USD","expires":"2027-01-15T08:00:00.000Z","max_amount":"199","min_amount":"199","payees":["a"],"payers":["card"],"scopes":["t"],"uses":1}`
	payment := closed("t", 199)
	middle := token("agent", open(payees(`{"id":"b"}`)), oneUse)
	credential := sign("user", `{"vct":"com.example.card","exp":1800000000,"cnf":{"jwk":`+jwkOf("agent")+`}}`)
	for _, c := range [][3]string{
		{"whole", chain(oneUse, payment), within},
		{"under a budget", chain(recurring, payment), within},
		{"under the user's credential", chain(credential, payment), within},
		{"bound to the JWT alone", oneUse + "~" + sign("agent", fmt.Sprintf(`{"delegate_payload":[%s],"issuer_jwt_hash":%q}`, payment, hash(strings.Split(oneUse, "~")[0]))), within},
		{"narrowed", oneUse + "~" + middle, `{"currency":"USD","expires":"2027-01-15T08:00:00.000Z","max_amount":"5000","min_amount":"100","payees":["b"],"scopes":["r"],"uses":1}`},

		{"the closed half", token("agent", payment, oneUse), "give the whole chain"},
		{"another parent", recurring + "~" + token("agent", payment, oneUse), "token 2 of the chain: it is not bound"},
		{"unbound", oneUse + "~" + token("agent", payment, ""), "it is not bound"},
		{"too much", chain(oneUse, closed("t", 5001)), "outside the limits of its parent: no amount"},
		{"too little", chain(oneUse, closed("t", 99)), "no amount"},
		{"over the budget", chain(token("user", open(budget), ""), closed("t", 7001)), "no amount"},
		{"another payee", chain(oneUse, strings.Replace(payment, `"a"`, `"c"`, 1)), `the payee "c"`},
		{"outside the middle", oneUse + "~" + middle + "~" + token("agent", payment, middle), `the payee "a"`},
		{"another currency", chain(oneUse, strings.Replace(payment, "USD", "EUR", 1)), "in both EUR and USD"},
		{"too late", chain(oneUse, `{"execution_date":"2028-01-01",`+payment[1:]), "no time is allowed"},
		{"from a closed one", chain(token("user", payment, ""), payment), "not an open payment mandate"},
	} {
		for _, jwk := range [][]byte{nil, []byte(jwkOf("user"))} {
			if got := read(c[1], jwk); !strings.Contains(got, c[2]) && (jwk == nil || c[0] != "the closed half") {
				t.Errorf("%s:\n got %s\nwant %s", c[0], got, c[2])
			}
		}
	}
	if got := read(oneUse+"~"+token("thief", payment, oneUse), []byte(jwkOf("user"))); !strings.Contains(got, "token 2 of the chain: the SD-JWT is not signed") {
		t.Errorf("a stranger's delegation: %s", got)
	}
}

// A ledger stands for a log's mandates.
type ledger []receipt.Mandate

func (l *ledger) all() iter.Seq2[receipt.Account, error] {
	return func(yield func(receipt.Account, error) bool) {
		for i := 0; i < len(*l) && yield(receipt.Account{Mandate: (*l)[i]}, nil); i++ {
		}
	}
}

// add imports a document, and expects an error that holds want, or none if that is empty.
func (l *ledger) add(t *testing.T, document, want string) {
	t.Helper()
	g, err := allowance.Read([]byte(document), nil)
	logtest.Must(t, err)
	if err = g.CheckNew(l.all()); err == nil {
		*l = append(*l, g.Mandate)
	}
	if (err == nil) != (want == "") || !strings.Contains(fmt.Sprint(err), want) {
		t.Errorf("got %v, want %q", err, want)
	}
}

const already = "that document is already mandate"

var respelledACP = strings.NewReplacer("02:00:00+02:00", "00:00:00.000Z", "usd", "USD").Replace(acp)

func TestOneGrantIsOneMandate(t *testing.T) {
	var l ledger
	l.add(t, acp, "")
	l.add(t, respelledACP, already)
	l.add(t, strings.Replace(acp, "cs_1", "cs_2", 1), "")
	l.add(t, strings.Replace(acp, "shop", "mall", 1), "")
	if g, _ := allowance.Read([]byte(respelledACP), nil); g.Mandate.ID != l[0].ID {
		t.Error("two spellings have two ids, so imports at the same moment would both pass")
	}

	l.add(t, open(amounts, payees(`{"id":"x"},{"id":"y"}`)), "")
	l.add(t, open(payees(`{"id":"y","name":"Y"},{"id":"x"}`), strings.ToLower(amounts)), already)
	l.add(t, open(amounts, payees(`{"id":"z"}`)), "")
	l.add(t, fixing(`"jti":"second"`, amounts, payees(`{"id":"z"}`)), "")

	l.add(t, selective+payeeA+"~", "")
	l.add(t, selective+payeeB+"~", already)

	l.add(t, closed("t", 199), "")
	l.add(t, `{"iat":5,"exp":1900000000,`+closed("t", 199)[1:], already)
	l.add(t, chain(oneUse, closed("t", 199)), already)
}

func TestChainsShareTheirParent(t *testing.T) {
	var l ledger
	l.add(t, chain(oneUse, closed("a", 199)), "")
	l.add(t, chain(oneUse, closed("b", 199)), "too little left of its uses")
	l.add(t, oneUse, "was delegated from that document")

	l.add(t, chain(recurring, closed("c", 5000)), "")
	l.add(t, chain(recurring, closed("d", 2001)), "too little left of its budget")
	l.add(t, chain(recurring, closed("d", 1000)), "")
	l.add(t, chain(recurring, closed("e", 100)), "")
	l.add(t, chain(recurring, closed("f", 100)), "too little left of its uses")

	l = nil
	l.add(t, oneUse, "")
	l.add(t, chain(oneUse, closed("a", 199)), "claim under that")
}

// The export was written by v0.1.0, which imported acp, oneUse, selective with payeeA,
// and the closed half of chain(recurring, closed("t", 199)).
func TestGrantsThatTheFirstReleaseImported(t *testing.T) {
	export, err := os.ReadFile("testdata/v0.1.0.jsonl")
	logtest.Must(t, err)
	var l ledger
	for _, r := range forge.Receipts(export)[1:] {
		l = append(l, *r.Mandate)
	}
	for _, document := range []string{acp, respelledACP, oneUse, selective + payeeB + "~", chain(recurring, closed("t", 199)),
		chain(recurring, strings.Replace(closed("t", 199), `"id":"a"`, `"id":"a","name":"A"`, 1))} {
		l.add(t, document, already)
	}
	l.add(t, chain(oneUse, closed("u", 199)), "claim under that")
	l.add(t, strings.Replace(acp, "2000", "2500", 1), "")
	l.add(t, closed("v", 199), "")
}
