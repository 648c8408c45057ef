package admission_test

import (
	"crypto/ed25519"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"math/big"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/internal/rules/admission"
	"github.com/counterfoil/counterfoil/internal/test/logtest"
	"github.com/counterfoil/counterfoil/receipt"
)

var b64 = base64.RawURLEncoding

func demand(t *testing.T, l *logtest.Log, agent, issuer string, key ed25519.PublicKey) {
	_, err := l.Issue(t.Context(), receipt.Mandate{ID: agent, Agent: agent, Currency: "USD",
		Issuer: &receipt.Issuer{ID: issuer, Keys: []string{hex.EncodeToString(key)}}}, nil)
	logtest.Must(t, err)
}

func TestVerdictAdmitsOneAction(t *testing.T) {
	l, key := logtest.New(t), ed25519.NewKeyFromSeed(make([]byte, 32))
	demand(t, l, "bot", "did:issuer", key.Public().(ed25519.PublicKey))
	sign := func(key ed25519.PrivateKey, charge, subject string, edits ...string) string {
		digest, err := receipt.Digest(map[string]any{"amount_usd": 25.5, "charge_ref": charge, "nonce": "n1", "subject_did": subject})
		logtest.Must(t, err)
		payload := strings.NewReplacer(edits...).Replace(fmt.Sprintf(`{"verifier_did":"did:issuer","subject_did":%q,"expires_at":"2026-05-23T00:00:30Z",
			"admission":{"verdict":"admit","dynamic_limit_usd":19.99},"binding":{"amount_usd":25.50,"charge_ref":%q,"nonce":"n1","binding_digest":%q}}`, subject, charge, digest))
		signed := b64.EncodeToString([]byte(`{"alg":"EdDSA"}`)) + "." + b64.EncodeToString([]byte(payload))
		return signed + "." + b64.EncodeToString(ed25519.Sign(key, []byte(signed)))
	}
	in := logtest.Payment("c1", "2550")
	for want, token := range map[string]string{
		"has none":        "",
		"not signed":      sign(ed25519.NewKeyFromSeed([]byte(strings.Repeat("x", 32))), "c1", "bot"),
		"another issuer":  sign(key, "c1", "bot", "did:issuer", "did:other"),
		"another agent":   sign(key, "c1", "someone"),
		"another charge":  sign(key, "c2", "bot"),
		"does not admit":  sign(key, "c1", "bot", `"admit"`, `"flag"`),
		"has expired":     sign(key, "c1", "bot", "00:00:30", "00:00:00"),
		"binding digest":  sign(key, "c1", "bot", "25.50", "26"),
		"it lacks":        sign(key, "c1", "bot", `"verdict"`, `"Verdict"`),
		"leaves 1999":     sign(key, "c1", "bot"),
		"not a compact J": "verdict",
	} {
		in.Admission = token
		if got := l.Expect(in, chain.Denied); !strings.Contains(got.Reason, want) {
			t.Errorf("got %q, want %q", got.Reason, want)
		}
	}
	in.Admission, in.Payment.UpTo = sign(key, "c1", "bot"), true
	l.Report(l.Expect(in, chain.Proceed), receipt.Failed)
	if retry := l.Expect(in, chain.Proceed); retry.Amount != "1999" {
		t.Errorf("clamped to %s", retry.Amount)
	}
	other := logtest.Payment("c2", "1")
	other.Admission = sign(key, "c2", "bot")
	if got := l.Expect(other, chain.Denied); !strings.Contains(got.Reason, "nonce") {
		t.Error(got.Reason)
	}
	l.Verified()
}

func TestPublishedVectors(t *testing.T) {
	root := os.Getenv("COUNTERFOIL_VECTORS")
	if root == "" {
		t.Skip("COUNTERFOIL_VECTORS is not set")
	}
	type signed struct{ JWS string }
	var graph struct {
		JWKS    struct{ Keys []struct{ X string } }
		Vectors []struct {
			JWS    string
			Expect struct{ Verdict string }
		}
	}
	var id struct {
		Key       string `json:"dev_signing_pubkey"`
		Live      signed `json:"live_production_example"`
		Scenarios []struct {
			Verdict string `json:"expected_verdict"`
			Signed  signed `json:"verifier_attestation"`
		} `json:"conformance_scenarios"`
	}
	for path, into := range map[string]any{
		"agentgraph/docs/conformance/verifier-attestation-v0/fixture.json": &graph, "agentid/tests/verifier_attestation_fixture.json": &id,
	} {
		data, err := os.ReadFile(filepath.Join(root, path))
		logtest.Must(t, err)
		logtest.Must(t, json.Unmarshal(data, into))
	}
	l, ran := logtest.New(t), 0
	run := func(token string, key ed25519.PublicKey, want string) {
		v, err := admission.Open(token, []ed25519.PublicKey{key})
		if ran++; err != nil || v.Decision != want {
			t.Fatalf("vector %d: %+v, %v; want %s", ran, v, err, want)
		}
		l.Advance(v.Expires.Sub(l.Now()) - time.Second)
		demand(t, l, v.Subject, v.Issuer, key)
		in := logtest.Payment(v.Charge, v.Amount)
		in.Agent, in.Admission = v.Subject, token
		l.Expect(in, map[bool]chain.Status{true: chain.Proceed, false: chain.Denied}[want == "admit"])
	}
	graphKey, err := b64.DecodeString(graph.JWKS.Keys[0].X)
	logtest.Must(t, err)
	for _, v := range graph.Vectors {
		run(v.JWS, graphKey, v.Expect.Verdict)
	}
	idKey := new(big.Int)
	for _, digit := range id.Key {
		value := strings.IndexRune("123456789ABCDEFGHJKLMNPQRSTUVWXYZabcdefghijkmnopqrstuvwxyz", digit)
		idKey.Add(idKey.Mul(idKey, big.NewInt(58)), big.NewInt(int64(value)))
	}
	for _, v := range id.Scenarios {
		run(v.Signed.JWS, idKey.FillBytes(make([]byte, 32)), v.Verdict)
	}
	if run(id.Live.JWS, idKey.FillBytes(make([]byte, 32)), "deny"); ran != 9 {
		t.Errorf("ran %d vectors, want 9", ran)
	}
	l.Verified()
}
