package allowance_test

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"strings"
	"testing"

	"github.com/go-jose/go-jose/v4"

	"github.com/counterfoil/counterfoil/internal/format/allowance"
	"github.com/counterfoil/counterfoil/internal/format/canon"
	"github.com/counterfoil/counterfoil/internal/test/logtest"
)

const acp = `{"reason":"one_time","max_amount":2000,"currency":"usd","checkout_session_id":"cs_1","merchant_id":"shop","expires_at":"2026-06-01T02:00:00+02:00"}`

func open(constraints ...string) string {
	return `{"vct":"mandate.payment.open.1","cnf":{},"exp":1800000000,"constraints":[` + strings.Join(constraints, ",") + `]}`
}

const amounts = `{"type":"payment.amount_range","currency":"USD","max":5000,"min":100}`

const (
	budget  = `{"type":"payment.budget","currency":"USD","max":70}`
	monthly = `{"type":"payment.agent_recurrence","frequency":"MONTHLY","max_occurrences":3}`
)

// fixing returns an open mandate with more members.
func fixing(members string, constraints ...string) string {
	return "{" + members + "," + open(constraints...)[1:]
}

// read gives the limits as JSON, or the error.
func read(document string, jwk []byte) string {
	g, err := allowance.Read([]byte(document), jwk)
	if err != nil {
		return "error: " + err.Error()
	}
	return string(canon.Without(&g.Mandate, "id", "source", "version", "agent_id"))
}

func TestRead(t *testing.T) {
	const fromACP = `{"currency":"USD","expires":"2026-06-01T00:00:00.000Z","max_amount":"2000","payees":["shop"],"scopes":["cs_1"],"uses":1}`
	for _, c := range [][2]string{
		{acp, fromACP},
		{`{"payment_method":{"number":"4242"},"allowance":` + acp + `}`, fromACP},
		{open(amounts), `{"currency":"USD","expires":"2027-01-15T08:00:00.000Z","max_amount":"5000","min_amount":"100","uses":1}`},
		{open(amounts, `{"type":"payment.budget","currency":"USD","max":120.5}`, `{"type":"payment.agent_recurrence","frequency":"MONTHLY","max_occurrences":6}`,
			`{"type":"payment.allowed_payees","allowed":[{"id":"a","name":"A"},{"...":"hidden"}]}`, `{"type":"payment.allowed_payment_instruments","allowed":[{"id":"card"}]}`,
			`{"type":"payment.allowed_pisps","allowed":[{"domain_name":"pay.example"}]}`, `{"type":"payment.reference","conditional_transaction_id":"t"}`,
			`{"type":"payment.execution_date","not_before":"2026-06-01T00:00:00Z","not_after":"2026-06-30"}`),
			`{"budget":"12050","currency":"USD","expires":"2026-07-01T00:00:00.000Z","max_amount":"5000","min_amount":"100","payees":["a"],"payers":["card"],"period":"month","period_uses":1,` +
				`"providers":["pay.example"],"scopes":["t"],"starts":"2026-06-01T00:00:00.000Z","uses":6}`},
		{`{"vct":"mandate.payment.1","transaction_id":"t","payee":{"id":"a"},"payment_amount":{"amount":199,"currency":"JPY"},"payment_instrument":{"id":"card"}}`,
			`{"currency":"JPY","max_amount":"199","min_amount":"199","payees":["a"],"payers":["card"],"scopes":["t"],"uses":1}`},
		{fixing(`"payee":{"id":"a"},"payment_amount":{"amount":200,"currency":"USD"},"payment_instrument":{"id":"card"},"pisp":{"domain_name":"p"},"execution_date":"2026-06-01"`),
			`{"currency":"USD","expires":"2027-01-15T08:00:00.000Z","max_amount":"200","min_amount":"200","payees":["a"],"payers":["card"],"providers":["p"],` +
				`"starts":"2026-06-01T00:00:00.000Z","uses":1}`},

		{fixing(`"payee":{"id":"b"}`, amounts, `{"type":"payment.allowed_payees","allowed":[{"id":"a"}]}`), "error: the mandate contradicts itself: the payee"},
		{fixing(`"payment_amount":{"amount":5001,"currency":"USD"}`, amounts), "error: the mandate contradicts itself: no amount"},
		{open(amounts, monthly), "error: AP2 allows payment.agent_recurrence only with"},
		{open(budget, monthly), "error: AP2 allows payment.agent_recurrence only with"},
		{strings.Replace(acp, `"usd"`, `" usd "`, 1), "error: currency must be a code of three letters"},
		{open(strings.Replace(amounts, "USD", "US$", 1)), "error: currency must be a code of three letters"},
		{strings.Repeat("[0],", 1<<19), "error: the document is past the limit"},
		{strings.Replace(acp, "2000", "20.00", 1), "error: max_amount must be a whole number"},
		{strings.Replace(acp, "one_time", "recurring", 1), "error: reason must be one_time"},
		{strings.Replace(acp, `"reason"`, `"region":"EU","reason"`, 1), `error: the member "region" is not known`},
		{strings.Replace(acp, `"reason"`, `"max_amount":1,"reason"`, 1), "error: at $.max_amount: duplicate"},
		{open(amounts, `{"type":"payment.weather"}`), `error: the constraint "payment.weather" is not known`},
		{open(amounts, `{"...":"digest"}`), "error: a constraint is not disclosed"},
		{open(amounts, amounts), "error: the constraint \"payment.amount_range\" is given twice"},
		{open(amounts, `{"type":"payment.allowed_payees","allowed":[]}`), "error: payment.allowed_payees allows nobody"},
		{open(amounts, `{"type":"payment.budget","currency":"EUR","max":1}`), "error: the limits are in both"},
		{open(`{"type":"payment.budget","currency":"JPY","max":1}`), "error: AP2 leaves the unit"},
		{open(), "error: the mandate has neither"},
		{`[]`, "error: the document is not a JSON object"},
	} {
		if got := read(c[0], nil); !strings.HasPrefix(got, c[1]) {
			t.Errorf("%s\n got %s\nwant %s", c[0], got, c[1])
		}
	}
}

func TestSDJWT(t *testing.T) {
	newKey := func() (*ecdsa.PrivateKey, []byte) {
		key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
		logtest.Must(t, err)
		jwk, err := jose.JSONWebKey{Key: key.Public()}.MarshalJSON()
		logtest.Must(t, err)
		return key, jwk
	}
	disclose := func(value string) (part, mark string) {
		part = base64.RawURLEncoding.EncodeToString([]byte(`["salt",` + value + `]`))
		sum := sha256.Sum256([]byte(part))
		return part, fmt.Sprintf(`{"...":%q}`, base64.RawURLEncoding.EncodeToString(sum[:]))
	}
	key, jwk := newKey()
	_, otherJWK := newKey()
	constraint, constraintMark := disclose(amounts)
	mandate, mandateMark := disclose(open(constraintMark))
	signer, err := jose.NewSigner(jose.SigningKey{Algorithm: jose.ES256, Key: key}, nil)
	logtest.Must(t, err)
	signed, err := signer.Sign([]byte(`{"_sd_alg":"sha-256","delegate_payload":[` + mandateMark + `]}`))
	logtest.Must(t, err)
	jwt, err := signed.CompactSerialize()
	logtest.Must(t, err)
	raised, _ := disclose(strings.Replace(amounts, "5000", "9000", 1))

	whole := jwt + "~" + mandate + "~\r\n" + constraint + "~"
	for _, c := range []struct {
		token string
		jwk   []byte
		want  string
	}{
		{whole, jwk, read(open(amounts), nil)},
		{whole, nil, read(open(amounts), nil)},
		{whole, otherJWK, "error: the SD-JWT is not signed by that key"},
		{jwt + "~" + mandate + "~", jwk, "error: a constraint is not disclosed"},
		{jwt + "~" + mandate + "~" + raised + "~", jwk, "error: a disclosure does not belong"},
		{open(amounts), jwk, "error: the document is not an SD-JWT"},
	} {
		if got := read(c.token, c.jwk); !strings.HasPrefix(got, c.want) {
			t.Errorf("got %s, want %s", got, c.want)
		}
	}
}
