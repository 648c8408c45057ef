package main

import (
	"encoding/hex"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/internal/format/canon"
	"github.com/counterfoil/counterfoil/internal/test/forge"
	"github.com/counterfoil/counterfoil/internal/test/logtest"
	"github.com/counterfoil/counterfoil/keys"
	"github.com/counterfoil/counterfoil/receipt"
)

// keyPair writes NAME.pem, and returns the public key in hex.
func (d *desk) keyPair(name string) string {
	pem, err := keys.Marshal(forge.Key(name))
	logtest.Must(d.T, err)
	d.write(name+".pem", string(pem))
	return hex.EncodeToString(forge.Key(name)[32:])
}

// attempted claims and settles the desk's payment, and returns its action_ref.
func (d *desk) attempted(status string, more ...string) string {
	answer := d.ok("claim "+payment, more...)
	d.ok("settle --status "+status, d.member(answer, "claim"))
	return d.member(answer, "action_ref")
}

func TestProveAndVerifyAPacket(t *testing.T) {
	d := newLog(t)
	out, _ := d.exits(2, "prove", strings.Repeat("0", 64))
	if out != "" {
		t.Errorf("a proof of nothing: %s", out)
	}
	ref := d.attempted("unknown", "--id", "req-7", "--args", "{\"note\":\"private\u202e\"}")
	if strings.Contains(d.ok("prove", ref), "private") {
		t.Error("the arguments are in a packet that did not ask for them")
	}
	d.ok("prove --bodies --output p.json", ref)
	out = d.ok("verify p.json --key log.pub")
	for _, part := range []string{"VALID: a packet", "req-7", "bodies checked   args", "42.00", "a packet cannot show"} {
		d.wantIn(out, part)
	}
	d.exits(3, "verify p.json")
	out, _ = d.exits(1, "verify p.json --key log.pub --strict --json")
	d.wantIn(out, `"open_actions":{"count":1,"first":[{"action_ref":"`+ref)
	d.ok("resolve --status succeeded --reason seen", ref)
	d.ok("export -o log.jsonl")
	d.ok("verify log.jsonl --key log.pub --strict")
	d.write("edited.json", strings.Replace(d.read("p.json"), "private", "Private", 1))
	out, _ = d.exits(1, "verify edited.json --key log.pub")
	d.wantIn(out, "bad_body")
}

func TestACosignatureCountsOnlyOnTheSuccess(t *testing.T) {
	d := newLog(t)
	seller, stranger := d.keyPair("seller"), d.keyPair("stranger")
	cosign := func(ref string) {
		d.ok("prove -o p.json", ref)
		d.write("draft.json", "\ufeff"+d.ok("cosign p.json --key seller.pem --log-key log.pub --log nowhere")+"\r\n")
		d.wantIn(d.ok("cosign --append draft.json"), "Recorded")
		d.wantValid()
	}
	cosign(d.attempted("failed"))
	retry := d.ok("claim " + payment)
	ref := d.member(retry, "action_ref")
	d.ok("prove -o p.json", ref)
	d.exits(2, "cosign p.json --key seller.pem")
	d.ok("settle --status succeeded", d.member(retry, "claim"))
	d.ok("settle --status unknown", d.member(retry, "claim"))
	d.wantValid()
	d.exits(1, "verify log.jsonl --key log.pub --cosigner", seller)
	cosign(ref)
	d.wantIn(d.ok("cosign --append draft.json"), "Already")
	d.wantIn(d.ok("verify log.jsonl --key log.pub --cosigner", seller), "counterparty "+seller)
	d.exits(1, "verify log.jsonl --key log.pub --cosigner", seller, "--cosigner", stranger)
	d.wantIn(d.ok("show", ref), "Cosigned by a counterparty")

	other := d.attempted("succeeded", "--id", "another")
	d.wantValid()
	out, _ := d.exits(1, "verify log.jsonl --key log.pub --cosigner", seller)
	d.wantIn(out, "Not cosigned:\n  "+other)
	d.ok("prove -o p.json", ref)
	d.ok("verify p.json --key log.pub --cosigner", seller)

	d.exits(1, "cosign p.json --key seller.pem --log-key", stranger)
	d.exits(2, "cosign p.json --key log/key.pem")
	d.exits(2, "cosign log.jsonl --key seller.pem")
	d.write("edited.json", strings.ReplaceAll(d.read("p.json"), "4200", "4201"))
	d.exits(1, "cosign edited.json --key seller.pem")
	for _, edit := range [][2]string{{"counterparty", "reviewer"}, {"cosignature", "rotation"}, {ref, other}} {
		d.write("edited.json", strings.Replace(d.read("draft.json"), edit[0], edit[1], 1))
		d.exits(2, "cosign --append edited.json")
	}
}

func TestRotateBetweenKeysInsideAndOutside(t *testing.T) {
	d := newLog(t)
	outside, inside := d.keyPair("outside"), d.keyPair("inside")
	d.write("made.pub", d.ok("key rotate"))
	d.ok("key rotate --next-signer outside.pem")
	d.exits(2, "claim "+payment)
	d.exits(2, "key rotate --signer outside.pem")
	d.ok("key rotate --signer outside.pem --key inside.pem")
	d.exits(2, "key rotate --key outside.pem")
	d.attempted("succeeded")
	d.wantValid()
	d.wantIn(d.ok("verify log.jsonl --key log.pub --key made.pub --key", outside, "--key", inside), "to "+strings.TrimSpace(d.read("made.pub")))
	d.exits(1, "verify log.jsonl --key made.pub")
	if d.ok("key") != d.read("log.pub") {
		t.Error("key no longer prints the first key")
	}
}

// Each kill follows a step of the rotation that shows in the log's folder.
func TestAKillDuringRotationLocksNobodyOut(t *testing.T) {
	d := newLog(t)
	waiting := func() int {
		files, _ := filepath.Glob(d.path("log/key-*.pem"))
		return len(files)
	}
	for round := range 8 {
		before, key := waiting(), d.read("log/key.pem")
		cmd, ended := d.start(d.command("key rotate")), make(chan error, 1)
		go func() { ended <- cmd.Wait() }()
		for len(ended) == 0 && d.read("log/key.pem") == key && (round == 0 || waiting() == before) {
			time.Sleep(20 * time.Microsecond)
		}
		time.Sleep(time.Duration(round/2) * 300 * time.Microsecond)
		_ = cmd.Process.Kill() // it may have finished
		<-ended
		d.ok("claim --agent a --type t --scope", fmt.Sprint(round))
	}
	d.wantValid()
}

func TestShowAndVerifyTellOfEveryKind(t *testing.T) {
	d, log := newDesk(t), logtest.New(t)
	add := func(r receipt.Receipt, bodies ...[]byte) {
		_, err := log.Append(t.Context(), r, bodies...)
		logtest.Must(t, err)
	}
	add(receipt.Receipt{Kind: receipt.KindMandate, Mandate: &receipt.Mandate{ID: "m", Version: 1, Agent: "bot", Currency: "USD", Budget: "900"}})
	a := log.Expect(logtest.Payment("order", "100"), chain.Proceed)
	add(receipt.Receipt{Kind: receipt.KindDispatch, Claim: a.Claim, Dispatch: &receipt.Dispatch{ID: "nonce-1", Digest: canon.Sum([]byte("bearer"))}}, []byte("bearer"))
	log.Report(a, receipt.Failed)
	add(receipt.Receipt{Kind: receipt.KindRestore})
	log.Expect(logtest.Payment("order", "100"), chain.Unknown)
	add(receipt.Receipt{Kind: receipt.KindDelivery, Ref: a.Ref, DeliveryID: "parcel-1"})
	add(receipt.Receipt{Kind: receipt.KindClearing, Ref: a.Ref, ProviderID: "payout-1"})
	add(receipt.Receipt{Kind: receipt.KindErasure, Ref: a.Ref})
	logtest.Must(t, log.Close())
	defer log.Restart()
	d.env = append(d.env, "COUNTERFOIL_LOG="+log.Dir)

	story := d.ok("show", a.Ref)
	for _, part := range []string{"m, version 1: within limits", "nonce-1", "Attempt 2 presumed", "parcel-1", "payout-1", "erased"} {
		d.wantIn(story, part)
	}
	d.write("log.pub", d.ok("key"))
	d.wantValid()
	out := d.ok("verify log.jsonl --key log.pub")
	for _, part := range []string{"hold        still on", "from a backup", "the bodies of " + a.Ref, "$1.00 held, $8.00 left", "bot: score 0"} {
		d.wantIn(out, part)
	}
	if strings.Contains(story+d.ok("prove --bodies", a.Ref), "bearer") {
		t.Error("a signed payment has leaked")
	}
}

func TestTheEnvelopeMatchesThePublishedGuardrailVector(t *testing.T) {
	dir := os.Getenv("COUNTERFOIL_VECTORS")
	if dir == "" {
		t.Skip("COUNTERFOIL_VECTORS is not set")
	}
	data, err := os.ReadFile(filepath.Join(dir, "argentum-core/examples/conformance/guardrail-provider-v1.fixture.json"))
	logtest.Must(t, err)
	var tree any
	logtest.Must(t, json.Unmarshal(data, &tree))
	found := 0
	eachObject(tree, func(object map[string]any) {
		want, _ := object["authorization_ref"].(string)
		for _, name := range []string{"preimage", "authorization_ref_preimage"} {
			if p, _ := object[name].(map[string]any); want != "" && p["decision_ts"] != nil {
				found++
				e := envelopeOf([]receipt.Receipt{{Kind: receipt.KindAuthorization, Ref: p["action_ref"].(string), Time: time.UnixMilli(int64(p["decision_ts"].(float64))),
					Preimage: &receipt.Preimage{Scope: p["authorized_scope"].(string)}, Context: receipt.Context{Policy: p["policy_id"].(string)}}})
				if e.AuthorizationRef != want {
					t.Errorf("got %s, want %s", e.AuthorizationRef, want)
				}
			}
		}
	})
	if found < 2 {
		t.Errorf("found %d vectors", found)
	}
}

func eachObject(value any, fn func(map[string]any)) {
	switch value := value.(type) {
	case map[string]any:
		fn(value)
		for _, member := range value {
			eachObject(member, fn)
		}
	case []any:
		for _, item := range value {
			eachObject(item, fn)
		}
	}
}

func TestAnEnvelopeHoldsThePreimageOfEachDigest(t *testing.T) {
	d := newLog(t)
	ref := d.attempted("succeeded")
	out := d.ok("show --envelope", ref)
	var members map[string]json.RawMessage
	logtest.Must(t, json.Unmarshal([]byte(out), &members))
	for digest, preimage := range map[string]string{"action_ref": "preimage", "authorization_ref": "authorization_ref_preimage"} {
		if sum, err := receipt.Digest(members[preimage]); err != nil || sum != d.member(out, digest) {
			t.Errorf("%s does not follow from its preimage in %s", digest, out)
		}
	}
	d.wantIn(string(members["authorization_ref_preimage"]), ref)
}

func TestVerifyDoesNotPassOverACheckpointGivenAsExtends(t *testing.T) {
	d := newLog(t)
	d.wantValid()
	out, message := d.exits(2, "verify log.jsonl --key log.pub --extends later.note")
	d.wantIn(out+message, "give --checkpoint")
	d.env = append(d.env, "COUNTERFOIL_EXTENDS=later.note")
	d.ok("verify log.jsonl --key log.pub")
}
