package fuzz

import (
	"bytes"
	"crypto/ed25519"
	"encoding/asn1"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"reflect"
	"strings"
	"testing"
	"time"

	"golang.org/x/mod/sumdb/note"

	"github.com/counterfoil/counterfoil/internal/anchor/attest"
	"github.com/counterfoil/counterfoil/internal/audit/foreign"
	"github.com/counterfoil/counterfoil/internal/format/allowance"
	"github.com/counterfoil/counterfoil/internal/format/canon"
	"github.com/counterfoil/counterfoil/internal/format/syntax"
	"github.com/counterfoil/counterfoil/internal/provider/x402"
	"github.com/counterfoil/counterfoil/internal/rules/admission"
	"github.com/counterfoil/counterfoil/internal/test/anchortest"
	"github.com/counterfoil/counterfoil/internal/test/forge"
	"github.com/counterfoil/counterfoil/keys"
)

var (
	b64    = base64.RawURLEncoding.EncodeToString
	signer = forge.Key("outsider")
	public = signer.Public().(ed25519.PublicKey)
)

// Nothing in another format is valid without a key, or under one that signed nothing.
func FuzzForeign(f *testing.F) {
	tuple := `"action_type":"pay","agent_id":"a","scope":"s","timestamp_ms":1748000000000`
	nobulex := fmt.Sprintf(`"action_ref":%q,%s,"verdict":"ALLOW","version":"nobulex-receipt-v0.1"`, canon.Sum([]byte("{"+tuple+"}")), tuple)
	credential := `"credentialSubject":{"action":{"type":"pay"},"chain":{"chain_id":"c","previous_receipt_hash":null,"sequence":1}},"issuer":{"id":"did:a"}`
	sign := func(members string) []byte { return ed25519.Sign(signer, []byte("{"+members+"}")) }
	for _, good := range []string{
		fmt.Sprintf(`{%s,"signature":"%x","signer_public_key":"%x"}`, nobulex, sign(nobulex), public),
		fmt.Sprintf(`{%s,"proof":{"type":"Ed25519Signature2020","proofValue":"u%s"}}`, credential, b64(sign(credential))),
		fmt.Sprintf(`{"payload":{"tool":"pay"},"signature":{"alg":"EdDSA","kid":"k1","sig":"%x"}}`, sign(`"tool":"pay"`)),
	} {
		if r := foreign.Read(strings.NewReader(good), []keys.Public{{Key: public}}); !r.Valid {
			f.Fatalf("a seed is not valid: %v", r.Error)
		}
		seed(f, good, "["+good+"]", `{"receipts":[`+good+`]}`)
	}
	stranger := []keys.Public{{Key: forge.Key("stranger").Public().(ed25519.PublicKey)}}
	f.Fuzz(func(t *testing.T, data []byte) {
		foreign.Recognise(data)
		for _, trusted := range [][]keys.Public{nil, stranger} {
			if r := foreign.Read(bytes.NewReader(data), trusted); r.Valid || r.Error == nil {
				t.Fatalf("it passed as %s", r.Format)
			}
		}
	})
}

// An allowance grants whole amounts, and the same however it is spaced.
func FuzzAllowance(f *testing.F) {
	const open = `{"vct":"mandate.payment.open.1","cnf":{},"exp":1800000000,"constraints":[{"type":"payment.amount_range","currency":"USD","max":5000,"min":100},` +
		`{"type":"payment.budget","currency":"USD","max":120.5},{"type":"payment.agent_recurrence","frequency":"MONTHLY","max_occurrences":6}]}`
	seed(f, open, `{"reason":"one_time","max_amount":2000,"currency":"usd","checkout_session_id":"cs_1","merchant_id":"shop","expires_at":"2026-06-01T02:00:00+02:00"}`,
		`{"vct":"mandate.payment.1","transaction_id":"t","payee":{"id":"a"},"payment_amount":{"amount":199,"currency":"JPY"},"payment_instrument":{"id":"card"}}`,
		b64([]byte(`{"alg":"ES256"}`))+"."+b64([]byte(`{"_sd_alg":"sha-256","delegate_payload":[`+open+`]}`))+"."+b64(make([]byte, 64))+"~")
	f.Fuzz(func(t *testing.T, data []byte) {
		g, err := allowance.Read(data, nil)
		if err != nil {
			return
		}
		if m := g.Mandate; strings.Trim(m.MinAmount+m.MaxAmount+m.Budget, "0123456789") != "" || m.ID == "" || m.Uses < 0 {
			t.Fatalf("it grants %+v", m)
		}
		var spaced bytes.Buffer
		if json.Indent(&spaced, data, "", "\t") == nil {
			if again, err := allowance.Read(spaced.Bytes(), nil); err != nil || !reflect.DeepEqual(g, again) {
				t.Fatalf("with spaces it grants %+v, %v", again, err)
			}
		}
	})
}

// The payload is signed here, so that the fuzzer gets past the signature.
func FuzzAdmission(f *testing.F) {
	digest := canon.Sum([]byte(`{"amount_usd":25.5,"charge_ref":"c","nonce":"n","subject_did":"s"}`))
	seed(f, `{"verifier_did":"i","subject_did":"s","expires_at":"2026-05-23T00:00:30Z","admission":{"verdict":"admit","dynamic_limit_usd":19.99},`+
		`"binding":{"amount_usd":25.50,"charge_ref":"c","nonce":"n","binding_digest":"`+digest+`"}}`)
	f.Fuzz(func(t *testing.T, payload []byte) {
		signed, trusted := b64([]byte(`{"alg":"EdDSA"}`))+"."+b64(payload), []ed25519.PublicKey{public}
		if _, err := admission.Open(string(payload), trusted); err == nil {
			t.Fatal("it passed unsigned")
		}
		v, err := admission.Open(signed+"."+b64(ed25519.Sign(signer, []byte(signed))), trusted)
		if err != nil {
			return
		}
		var c syntax.Checker
		if c.Amount("limit", v.Limit); c.Err != nil || bytes.Contains(payload, []byte(digest)) && v.Amount+v.Charge+v.Nonce+v.Subject != "2550cns" {
			t.Fatalf("it vouches for %+v: %v", v, c.Err)
		}
	})
}

// A changed time stamp that its root still vouches for says the same time.
func FuzzStamp(f *testing.F) {
	const text = "log\n1\nroot\n"
	authority := anchortest.StandInAuthority(f)
	authority.Now = time.Now().Truncate(time.Second)
	query, err := asn1.Marshal(anchortest.Query{Version: 1, Imprint: attest.ImprintOf(text), WantCertificate: true})
	must(f, err)
	response, err := http.Post(authority.URL, "application/timestamp-query", bytes.NewReader(query))
	must(f, err)
	der, err := io.ReadAll(response.Body)
	must(f, err)
	must(f, response.Body.Close())
	var reply struct{ Status, Token asn1.RawValue }
	_, err = asn1.Unmarshal(der, &reply)
	must(f, err)
	roots, err := attest.LoadRoots([]string{authority.Root})
	must(f, err)
	_, err = attest.ReadStamp(reply.Token.FullBytes, text)
	must(f, err)
	f.Add(reply.Token.FullBytes)
	f.Fuzz(func(t *testing.T, token []byte) {
		if stamp, err := attest.ReadStamp(token, text); err == nil && roots[0].Issued(stamp) == nil && !stamp.Time.Equal(authority.Now) {
			t.Fatalf("it says %v", stamp.Time)
		}
		if _, err := attest.ReadStamp(token, "another text\n"); err == nil {
			t.Fatal("it passed for another text")
		}
	})
}

// No note passes as cosigned by a witness that has signed nothing.
func FuzzWitness(f *testing.F) {
	line, err := note.NewEd25519VerifierKey("witness", public)
	must(f, err)
	f.Add(line, "log\n1\nroot\n\n— witness "+base64.StdEncoding.EncodeToString(make([]byte, 76))+"\n")
	f.Fuzz(func(t *testing.T, line, signed string) {
		_ = attest.WellFormed(signed)
		w, err := attest.ParseWitness(line)
		if err != nil {
			return
		}
		if at, err := w.Cosigned(signed); err == nil && !at.IsZero() {
			t.Fatalf("%s has cosigned %q", w, signed)
		}
	})
}

// A payment reads the same from the header that we make of it, and so does a demand.
func FuzzX402(f *testing.F) {
	address := `"0x` + strings.Repeat("11", 20) + `"`
	offer := `{"scheme":"exact","network":"eip155:8453","amount":"1000","asset":` + address + `,"payTo":` + address + `,"maxTimeoutSeconds":60,"extra":{"name":"USDC","version":"2"}}`
	seed(f, `{"x402Version":2,"resource":{"url":"/a"},"accepts":[`+offer+`]}`,
		`{"x402Version":2,"accepted":`+offer+`,"payload":{"signature":"0x`+strings.Repeat("22", 65)+`","authorization":{"from":`+address+`,"to":`+address+
			`,"value":"1000","validAfter":"0","validBefore":"1800000000","nonce":"0x`+strings.Repeat("33", 32)+`"}}}`)
	f.Fuzz(func(t *testing.T, data []byte) {
		if p, err := x402.ParsePayload(data); err == nil {
			name, value := p.Header()
			if again, err := x402.ParsePayload([]byte(name + ": " + value)); len(value) < x402.MaxMessage-32 && (err != nil || again.ID() != p.ID()) {
				t.Fatalf("its own header: %v", err)
			}
		}
		if d, err := x402.ParseDemand(data); err == nil && json.Valid(data) && len(data) < x402.MaxMessage/2 {
			if again, err := x402.ParseDemand([]byte(base64.StdEncoding.EncodeToString(data))); err != nil || !reflect.DeepEqual(d, again) {
				t.Fatalf("as a header: %v", err)
			}
		}
	})
}
