package foreign

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/counterfoil/counterfoil/internal/format/jsonval"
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

func vectors(t *testing.T, path string) (o jsonval.Object) {
	t.Helper()
	if err := json.Unmarshal([]byte(vectorFile(t, path)), &o); err != nil {
		t.Fatal(err)
	}
	return o
}

func items(t *testing.T, o jsonval.Object, name string, want int) (list []jsonval.Object) {
	t.Helper()
	all := o.List(name)
	if len(all) != want {
		t.Fatalf("%s has %d vectors, want %d", name, len(all), want)
	}
	for _, item := range all {
		list = append(list, jsonval.AsObject(item))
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
	key, chain := load(t, v.Text("public_key_hex")), v.Child("chain_3_receipts")
	chainKey := load(t, items(t, chain, "receipts", 3)[0].Child("receipt").Text("signer_public_key"))
	expect(t, "single", encoded(v.Child("single_receipt").Get("receipt")), key, "")
	expect(t, "export", encoded(chain), chainKey, "")
	expect(t, "array", encoded(chain.Get("receipts")), chainKey, "")
	expect(t, "the chain under the single's key", encoded(chain), key, "wrong_key")

	for _, c := range items(t, vectors(t, "nobulex/fixtures/bilateral-receipt/v0/vectors.json"), "vectors", 4) {
		r := c.Child("preimage_fields")
		r = r.With("action_ref", c.Get("expected_action_ref")).With("verdict", c.Get("verdict")).With("version", nobulexVersion)
		r = r.With("signature", signHex(ours, string(canonical(r))))
		expect(t, c.Text("id"), encoded(r), trust(ours), "")
	}
	for path, n := range map[string]int{"jcs-rfc8785-vectors.json": 9, "cross-implementation-vectors.json": 3} {
		for _, c := range items(t, vectors(t, "nobulex/fixtures/"+path), "vectors", n) {
			if got := string(canonical(c.Child("input"))); got != c.Text("canonical") {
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
		for _, m := range v {
			member := m.Name
			c := v.Child(member)
			for _, file := range c.Only("receipt", "receipts", "signed") {
				expect(t, member, encoded(file.Value), load(t, v.Child("keys").Text("publicKey")), "")
				expect(t, member, encoded(file.Value), trust(ours), "bad_signature")
				passed++
			}
			if want := c.Text("expectedReceiptHash"); want != "" && taggedSum(credentialBytes(c.Child("receipt"))) != want {
				t.Errorf("%s: another hash", member)
			}
		}
	}
	if passed != 9 {
		t.Errorf("found %d good vectors, want 9", passed)
	}
	bad := vectors(t, crossSDK+"malformed_vectors.json")
	key := load(t, bad.Child("keys").Text("publicKey"))
	for _, c := range items(t, bad, "receipts", 6) {
		expect(t, c.Text("name"), encoded(c.Get("receipt")), key, "bad_signature")
	}
	for _, c := range items(t, bad, "chains", 1) {
		if r := expect(t, c.Text("name"), encoded(c.Get("receipts")), key, "any"); r.Receipts != 1 {
			t.Errorf("%s failed after %d receipts", c.Text("name"), r.Receipts)
		}
	}
	const rfc8032Test2 = "3d4017c3e843895a92b70aa74d1b7ebc9c982ccf2ec4968cc0cd55f12af4660c"
	expect(t, "rotation", vectorFile(t, "agent-receipts/spec/test-vectors/rotation-event/example.json"), load(t, rfc8032Test2), "")
}

func TestPublishedAgentReceiptBytes(t *testing.T) {
	v := vectors(t, crossSDK+"canonicalization_vectors.json")
	hashes := map[string]string{}
	for _, c := range items(t, v, "receipt_hash_vectors", 11) {
		if c.Has("receiptsFrom") { // the chain in v020_vectors.json
			continue
		}
		want := c.Text("expectedHash")
		if other, ok := strings.CutPrefix(want, "SAME_AS_"); ok {
			want = hashes[other]
		}
		if hashes[c.Text("name")] = taggedSum(credentialBytes(c.Child("receipt"))); hashes[c.Text("name")] != want {
			t.Errorf("%s: another hash", c.Text("name"))
		}
	}
	for _, c := range items(t, v, "canonicalization_vectors", 32) {
		if got := string(canonical(c.Only("input"))); got != `{"input":`+c.Text("canonical")+"}" {
			t.Errorf("%s: %s", c.Text("name"), got)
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
		for _, c := range vectors(t, dir+path+".fixture.json").List("vectors") {
			if e := jsonval.AsObject(c).Get(member); e != nil {
				expect(t, path, encoded(e), nil, "unsigned")
				found++
			}
		}
	}
	if found != 4 {
		t.Errorf("found %d envelopes, want 4", found)
	}
}
