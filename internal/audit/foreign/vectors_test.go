package foreign

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/counterfoil/counterfoil/keys"
)

func vectorFile(t *testing.T, path string) string {
	t.Helper()
	dir := os.Getenv("COUNTERFOIL_VECTORS")
	if dir == "" {
		t.Skip("COUNTERFOIL_VECTORS is not set")
	}
	data, err := os.ReadFile(filepath.Join(dir, path))
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func vectors(t *testing.T, path string) (o object) {
	t.Helper()
	if err := json.Unmarshal([]byte(vectorFile(t, path)), &o); err != nil {
		t.Fatal(err)
	}
	return o
}

func items(t *testing.T, o object, name string, want int) (list []object) {
	t.Helper()
	all, _ := o[name].([]any)
	if len(all) != want {
		t.Fatalf("%s has %d vectors, want %d", name, len(all), want)
	}
	for _, item := range all {
		list = append(list, item.(map[string]any))
	}
	return list
}

func encoded(v any) string {
	data, _ := json.MarshalIndent(v, "", " ")
	return string(data)
}

func load(t *testing.T, literal string) []keys.Public {
	t.Helper()
	loaded, err := keys.LoadPublic(literal)
	if err != nil {
		t.Fatal(err)
	}
	return loaded
}

func TestPublishedNobulex(t *testing.T) {
	v := vectors(t, "nobulex/fixtures/agentaudit-specimen-v1.json")
	key, chain := load(t, v.text("public_key_hex")), v.child("chain_3_receipts")
	chainKey := load(t, items(t, chain, "receipts", 3)[0].child("receipt").text("signer_public_key"))
	expect(t, "single", encoded(v.child("single_receipt")["receipt"]), key, "")
	expect(t, "export", encoded(chain), chainKey, "")
	expect(t, "array", encoded(chain["receipts"]), chainKey, "")
	expect(t, "the chain under the single's key", encoded(chain), key, "wrong_key")

	for _, c := range items(t, vectors(t, "nobulex/fixtures/bilateral-receipt/v0/vectors.json"), "vectors", 4) {
		r := c.child("preimage_fields")
		r["action_ref"], r["verdict"], r["version"] = c["expected_action_ref"], c["verdict"], nobulexVersion
		r["signature"] = signHex(ours, string(r.canonical()))
		expect(t, c.text("id"), encoded(r), trust(ours), "")
	}
	for path, n := range map[string]int{"jcs-rfc8785-vectors.json": 9, "cross-implementation-vectors.json": 3} {
		for _, c := range items(t, vectors(t, "nobulex/fixtures/"+path), "vectors", n) {
			if got := string(c.child("input").canonical()); got != c.text("canonical") {
				t.Errorf("%s: %s", path, got)
			}
		}
	}
}

const crossSDK = "agent-receipts/cross-sdk-tests/"

func TestPublishedAgentReceipts(t *testing.T) {
	passed := 0
	for _, name := range []string{"v020", "v030", "v050", "go"} {
		v := vectors(t, crossSDK+name+"_vectors.json")
		for member := range v {
			c := v.child(member)
			for _, file := range c.only("receipt", "receipts", "signed") {
				expect(t, member, encoded(file), load(t, v.child("keys").text("publicKey")), "")
				expect(t, member, encoded(file), trust(ours), "bad_signature")
				passed++
			}
			if want := c.text("expectedReceiptHash"); want != "" && taggedSum(credentialBytes(c.child("receipt"))) != want {
				t.Errorf("%s: another hash", member)
			}
		}
	}
	if passed != 9 {
		t.Errorf("found %d good vectors, want 9", passed)
	}
	bad := vectors(t, crossSDK+"malformed_vectors.json")
	key := load(t, bad.child("keys").text("publicKey"))
	for _, c := range items(t, bad, "receipts", 6) {
		expect(t, c.text("name"), encoded(c["receipt"]), key, "bad_signature")
	}
	for _, c := range items(t, bad, "chains", 1) {
		if r := expect(t, c.text("name"), encoded(c["receipts"]), key, "any"); r.Receipts != 1 {
			t.Errorf("%s failed after %d receipts", c.text("name"), r.Receipts)
		}
	}
	const rfc8032Test2 = "3d4017c3e843895a92b70aa74d1b7ebc9c982ccf2ec4968cc0cd55f12af4660c"
	expect(t, "rotation", vectorFile(t, "agent-receipts/spec/test-vectors/rotation-event/example.json"), load(t, rfc8032Test2), "")
}

func TestPublishedAgentReceiptBytes(t *testing.T) {
	v := vectors(t, crossSDK+"canonicalization_vectors.json")
	hashes := map[string]string{}
	for _, c := range items(t, v, "receipt_hash_vectors", 11) {
		if c.has("receiptsFrom") { // the chain in v020_vectors.json
			continue
		}
		want := c.text("expectedHash")
		if other, ok := strings.CutPrefix(want, "SAME_AS_"); ok {
			want = hashes[other]
		}
		if hashes[c.text("name")] = taggedSum(credentialBytes(c.child("receipt"))); hashes[c.text("name")] != want {
			t.Errorf("%s: another hash", c.text("name"))
		}
	}
	for _, c := range items(t, v, "canonicalization_vectors", 32) {
		if got := string(c.only("input").canonical()); got != `{"input":`+c.text("canonical")+"}" {
			t.Errorf("%s: %s", c.text("name"), got)
		}
	}
}

func TestPublishedActa(t *testing.T) {
	const linked, gateway = "scopeblind/verifier-vectors/chain-link/", "scopeblind/aps-gateway-enforcement/2-external-verification/"
	key := load(t, vectorFile(t, linked+"jwks.json"))
	expect(t, "linked", vectorFile(t, linked+"sequence-linked.jsonl"), key, "")
	expect(t, "payload only", vectorFile(t, linked+"sequence-payload-only.jsonl"), key, "bad_link")
	expect(t, "v2", vectorFile(t, gateway+"receipt.json"), load(t, vectorFile(t, gateway+"jwks.json")), "")
	expect(t, "v2 under another set", vectorFile(t, gateway+"receipt.json"), key, "wrong_key")
}

func TestPublishedEnvelopes(t *testing.T) {
	const dir = "argentum-core/examples/conformance/"
	found := 0
	for path, member := range map[string]string{"action-ref-v1-baseline": "envelope", "trail-status-lifecycle-v1": "trail_record"} {
		for _, c := range vectors(t, dir+path+".fixture.json")["vectors"].([]any) {
			if e := c.(map[string]any)[member]; e != nil {
				expect(t, path, encoded(e), nil, "unsigned")
				found++
			}
		}
	}
	if found != 4 {
		t.Errorf("found %d envelopes, want 4", found)
	}
}
