package foreign

import (
	"bytes"
	"crypto/ed25519"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/counterfoil/counterfoil/internal/format/canon"
	"github.com/counterfoil/counterfoil/keys"
)

var ours, theirs = seeded(1), seeded(2)

func seeded(b byte) ed25519.PrivateKey { return ed25519.NewKeyFromSeed(bytes.Repeat([]byte{b}, 32)) }

func public(k ed25519.PrivateKey) ed25519.PublicKey { return k.Public().(ed25519.PublicKey) }

func trust(k ed25519.PrivateKey) []keys.Public { return []keys.Public{{Key: public(k)}} }

func signHex(k ed25519.PrivateKey, s string) string {
	return hex.EncodeToString(ed25519.Sign(k, []byte(s)))
}

// The makers spell out canonical bytes by hand, so that they share no code with the checkers.

func makeNobulex(k ed25519.PrivateKey) (entries []string) {
	head := strings.Repeat("0", 64)
	for i := range 3 {
		tuple := fmt.Sprintf(`"action_type":"pay","agent_id":"a","scope":"é<%d>","timestamp_ms":1748000000000`, i)
		ref := canon.Sum([]byte("{" + tuple + "}"))
		body := fmt.Sprintf(`"action_ref":%q,%s,"verdict":"ALLOW","version":"nobulex-receipt-v0.1"`, ref, tuple)
		next := canon.Sum([]byte(head + ref))
		entries = append(entries, fmt.Sprintf(`{"index":%d,"receipt":{%s,"metadata":{},"signature":%q,"signer_public_key":"%x"},"prev_hash":%q,"chain_hash":%q}`,
			i, body, signHex(k, "{"+body+"}"), public(k), head, next))
		head = next
	}
	return entries
}

type credentials struct {
	lines    []string
	previous string
}

func (c *credentials) add(k ed25519.PrivateKey, id, inChain, inSubject string) *credentials {
	previous := "null"
	if c.previous != "" {
		previous = `"` + c.previous + `"`
	}
	body := fmt.Sprintf(`"credentialSubject":{"action":{"type":"pay"},"chain":{"chain_id":%q,"previous_receipt_hash":%s,"sequence":%d%s}%s},"issuer":{"id":"did:a"}`,
		id, previous, len(c.lines)+1, inChain, inSubject)
	c.previous = "sha256:" + canon.Sum([]byte("{"+body+"}"))
	c.lines = append(c.lines, fmt.Sprintf(`{%s,"optional":null,"proof":{"type":"Ed25519Signature2020","proofValue":"u%s"}}`,
		body, base64.RawURLEncoding.EncodeToString(ed25519.Sign(k, []byte("{"+body+"}")))))
	return c
}

func makeCredentials(k ed25519.PrivateKey) []string {
	return new(credentials).add(k, "c", "", "").add(k, "c", "", "").add(k, "c", `,"terminal":true`, "").lines
}

func makeActa(k ed25519.PrivateKey) (lines []string) {
	link := ""
	for range 3 {
		payload := `{` + link + `"tool":"pay"}`
		line := fmt.Sprintf(`{"payload":%s,"signature":{"alg":"EdDSA","kid":"k1","sig":%q}}`, payload, signHex(k, payload))
		lines, link = append(lines, line), `"previousReceiptHash":"sha256:`+canon.Sum([]byte(line))+`",`
	}
	return lines
}

func jsonl(lines ...string) string { return strings.Join(lines, "\n") + "\n" }

// expect demands an error code, or "" for a pass.
func expect(t *testing.T, what, file string, trusted []keys.Public, code string) *Report {
	t.Helper()
	r := Read(strings.NewReader(file), trusted)
	got := ""
	if r.Error != nil {
		got = r.Error.Code
	}
	if got != code && (code != "any" || r.Verdict != "invalid") || r.Valid != (code == "") || !Recognise([]byte(file)) {
		t.Errorf("%s: got %q (%v), want %q; recognised: %v", what, got, r.Error, code, Recognise([]byte(file)))
	}
	return r
}

var makers = map[string]func(ed25519.PrivateKey) []string{"nobulex": makeNobulex, "agent-receipts": makeCredentials, "acta": makeActa}

func TestLayouts(t *testing.T) {
	for name, maker := range makers {
		lines := maker(ours)
		array := "[" + strings.Join(lines, ",") + "]"
		var indented bytes.Buffer
		_ = json.Indent(&indented, []byte(array), "", "\t")
		utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(array)
		for layout, file := range map[string]string{
			"lines": jsonl(lines...), "array": array, "indented": indented.String(), "UTF-16": utf16,
			"Windows": "\ufeff" + strings.Join(lines, "\r\n\r\n"), "escaped": strings.ReplaceAll(array, "pay\"", `\u0070ay"`),
			"entries": `{"agent_id":"a","entries":` + array + `}`, "bundle": `{"receipts":` + array + `,"version":1}`,
		} {
			if r := expect(t, name+" "+layout, file, trust(ours), ""); r.Format != name || r.Receipts != 3 || len(r.NotChecked) < 2 {
				t.Errorf("%s %s: %+v", name, layout, r)
			}
		}
	}
}

func TestDamage(t *testing.T) {
	for name, maker := range makers {
		l := maker(ours)
		array := "[" + strings.Join(l, ",\n") + "]"
		for damage, c := range map[string]struct {
			file string
			line int64
		}{
			"edited":       {jsonl(l[0], strings.Replace(l[1], `"pay"`, `"paz"`, 1), l[2]), 2},
			"head dropped": {jsonl(l[1:]...), 1},
			"dropped":      {"[\n" + l[0] + ",\n" + l[2] + "]", 3},
			"swapped":      {jsonl(l[0], l[2], l[1]), 2},
			"repeated":     {jsonl(l[0], l[1], l[1]), 3},
			"other key":    {jsonl(maker(theirs)...), 1},
			"cut":          {jsonl(l[0], l[1][:40]), 2},
			"not JSON":     {jsonl(l[0], l[1], "oops"), 3},
			"duplicate":    {jsonl(l[0], `{"x":1,"x":1,`+l[1][1:]), 2},
			"two lists":    {`{"entries":` + array + `,"receipts":[]}`, 1},
			"trailing":     {array + "\n" + l[0], 4},
			"stranger":     {jsonl(l[0], `{"a":1}`), 2},
			"huge":         {jsonl(l[0], `{"x":"`+strings.Repeat("x", maxReceipt)+`",`+l[1][1:]), 2},
		} {
			if r := expect(t, name+" "+damage, c.file, trust(ours), "any"); r.Error != nil && r.Error.Line != c.line {
				t.Errorf("%s %s: line %d, want %d", name, damage, r.Error.Line, c.line)
			}
		}
		expect(t, name+" with no key", jsonl(l...), nil, "no_key")
		expect(t, name+" broken, with no key", jsonl(l[0], l[2]), nil, "any")
	}
}

func TestNobulex(t *testing.T) {
	l := makeNobulex(ours)
	expect(t, "short export", `{"chain_length":3,"entries":[`+l[0]+`]}`, trust(ours), "cut_short")
	expect(t, "other head", `{"head_hash":"00","entries":[`+l[0]+`]}`, trust(ours), "bad_link")
	expect(t, "edited, under its own key", strings.Replace(l[0], "ALLOW", "DENY", 1), nil, "bad_signature")
	body := `"action_ref":"00","action_type":"a","agent_id":"a","scope":"a","timestamp_ms":1,"verdict":"ALLOW","version":"nobulex-receipt-v0.1"`
	expect(t, "signed false ref", fmt.Sprintf(`{%s,"signature":%q}`, body, signHex(ours, "{"+body+"}")), trust(ours), "bad_digest")
	r := expect(t, "unsigned member", strings.Replace(l[0], `"metadata"`, `"amount":5,"metadata"`, 1), trust(ours), "")
	if gaps := strings.Join(r.NotChecked, "\n"); !strings.Contains(gaps, "links are unsigned") || !strings.Contains(gaps, `"amount"`) {
		t.Error(gaps)
	}
}

func TestAgentReceipts(t *testing.T) {
	chain := func() *credentials { return new(credentials).add(ours, "c", "", "") }
	expect(t, "one from inside", makeCredentials(ours)[1], trust(ours), "")
	expect(t, "other chain", jsonl(chain().add(ours, "d", "", "").lines...), trust(ours), "bad_link")
	expect(t, "after the end", jsonl(chain().add(ours, "c", `,"terminal":true`, "").add(ours, "c", "", "").lines...), trust(ours), "trailing_data")
	forked := chain()
	forked.previous = "sha256:00"
	expect(t, "other link", jsonl(forked.add(ours, "c", "", "").lines...), trust(ours), "bad_link")
	rotation := fmt.Sprintf(`,"keyRotation":{"new_algorithm":"ed25519","new_key_fingerprint":%q,"new_public_key":"u%s","old_key_fingerprint":%q,"signed_with":"old"}`,
		taggedSum(public(theirs)), base64.RawURLEncoding.EncodeToString(public(theirs)), taggedSum(public(ours)))
	expect(t, "rotated", jsonl(chain().add(ours, "c", "", rotation).add(theirs, "c", "", "").lines...), trust(ours), "")
	expect(t, "retired key", jsonl(chain().add(ours, "c", "", rotation).add(ours, "c", "", "").lines...), trust(ours), "bad_signature")
	expect(t, "self-appointed", jsonl(chain().add(theirs, "c", "", rotation).lines...), trust(ours), "bad_signature")
}

func TestActaKeys(t *testing.T) {
	l := makeActa(ours)
	expect(t, "by kid", jsonl(l...), []keys.Public{{Name: "k0", Key: public(theirs)}, {Name: "k1", Key: public(ours)}}, "")
	expect(t, "other kid", jsonl(l...), []keys.Public{{Name: "k0", Key: public(ours)}}, "wrong_key")
	expect(t, "no algorithm", strings.Replace(l[0], "EdDSA", "none", 1), trust(ours), "bad_signature")
	bundle := fmt.Sprintf(`{"receipts":[%s],"verification":{"signing_keys":[{"kid":"k1","x":%q}]}}`, l[1], base64.RawURLEncoding.EncodeToString(public(ours)))
	expect(t, "bundle of a period", bundle, trust(ours), "")
	expect(t, "bundled key alone", bundle, nil, "no_key")
	expect(t, "bundled key against ours", bundle, trust(theirs), "bad_signature")
	expect(t, "edited bundle", strings.Replace(bundle, `"pay"`, `"paz"`, 1), nil, "bad_signature")
	body := `"algorithm":"ed25519","kid":"k1","payload":{"tool":"pay"},"v":2`
	older := fmt.Sprintf(`{%s,"signature":%q}`, body, signHex(ours, "{"+body+"}"))
	expect(t, "v2", older, trust(ours), "")
	expect(t, "v2 edited", strings.Replace(older, `"v":2`, `"v":2,"issuer":"x"`, 1), trust(ours), "bad_signature")
}

func TestEnvelope(t *testing.T) {
	const good = `{"packet_version":"1.0","hash_algo":"sha256","preimage_format":"jcs-rfc8785-v1",
		"action_ref":"0d816e05dddd6df4eaa7ce96d70e271d87d8d315823389d86b13f57238452bb2",
		"preimage":{"action_type":"charge","agent_id":"billing","scope":"order-7","timestamp":"2026-05-23T00:00:00.000Z"}}`
	expect(t, "a key makes it no pass", good, trust(ours), "unsigned")
	const decision = `{"action_ref":"0d816e05dddd6df4eaa7ce96d70e271d87d8d315823389d86b13f57238452bb2","policy_id":"p"}`
	decided := fmt.Sprintf(`{"authorization_ref":%q,"authorization_ref_preimage":%s,%s`, canon.Sum([]byte(decision)), decision, good[1:])
	expect(t, "with its decision", decided, nil, "unsigned")
	expect(t, "another decision", strings.Replace(decided, `"p"`, `"q"`, 1), nil, "bad_digest")
	for _, c := range [][3]string{
		{"order-7", "order-8", "bad_digest"}, {".000", "", "OUT_OF_PROFILE_DOMAIN"},
		{`"sha256"`, `"md5"`, "unsupported"}, {`"scope"`, `"x":"y","scope"`, "malformed"},
		{"jcs-rfc8785-v1", "jcs-rfc8785", "unsigned"}, {`"0d81`, `"v2:0d81`, "bad_digest"},
		{"0d816e05dddd6df4eaa7ce96d70e271d87d8d315823389d86b13f57238452bb2", "v2:b4512d363ee695c2afcdbaa2bf1529f289568c176cb9ee93d5c14bfe4fab6ce6", "unsigned"},
	} {
		expect(t, c[1], strings.Replace(good, c[0], c[1], 1), nil, c[2])
	}
}

func TestOurOwnAreNotForeign(t *testing.T) {
	own := []string{"", "[]", "{", `{"receipt":{"action_ref":"a","preimage":{}},"sig":""}`, `{"checkpoint":""}`, `{"receipts":[{"receipt":{},"sig":""}]}`}
	if i := slices.IndexFunc(own, func(s string) bool { return Recognise([]byte(s)) }); i >= 0 {
		t.Error(own[i])
	}
}
