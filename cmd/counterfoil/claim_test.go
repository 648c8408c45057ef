package main

import (
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"strings"
	"testing"
	"unicode/utf16"

	"golang.org/x/crypto/ssh"

	"github.com/counterfoil/counterfoil/internal/format/syntax"
	"github.com/counterfoil/counterfoil/keys"
)

func TestAnyChangeIsAnotherAction(t *testing.T) {
	d := newLog(t)
	const first = `claim ` + payment + `--payee acme --payer us --args {"n":1} `
	const base = first + "--id pay-1"
	d.ok("settle --status succeeded", d.member(d.ok(base), "claim"))
	seen := map[string]bool{}
	for _, c := range [][3]string{
		{"", "", ""}, {"amount", "4200", "4201"}, {"currency", "USD", "EUR"},
		{"payee", "acme", "emca"}, {"payer", "payer us", "payer them"}, {"args", `"n":1`, `"n":2`},
	} {
		answer := d.ok(strings.Replace(first, c[1], c[2], 1))
		d.ok("settle --status succeeded", d.member(answer, "claim"))
		// The key holds no time, so unlike the action_ref it cannot differ by luck.
		seen[d.member(answer, "action_ref")], seen[d.member(answer, "idempotency_key")] = true, true
		if c[0] != "" {
			conflict, _ := d.exits(83, strings.Replace(base, c[1], c[2], 1))
			d.wantIn(d.member(conflict, "reason"), c[0])
		}
	}
	if len(seen) != 12 {
		t.Errorf("six intents gave %d refs and keys", len(seen))
	}
}

func TestBadInputWritesNothing(t *testing.T) {
	d := newLog(t)
	claim := d.member(d.ok("claim --agent a --type t --scope open"), "claim")
	ref, before := d.only().Ref, d.ok("export")
	other, _ := keys.Generate()
	otherPEM, _ := keys.Marshal(other)
	d.write("other.pem", string(otherPEM))
	d.write("huge", `"`+strings.Repeat("a", syntax.MaxBody)+`"`)
	const intent = " --agent a --type t --scope s "
	for _, c := range []struct{ flags, cause string }{
		{`--args {"a":`, "args"},
		{`--args {"a":1,"a":2}`, "duplicate"},
		{`--args {"n":[9007199254740993]}`, "n[0]"},
		{"--args " + strings.Repeat("[", 201) + strings.Repeat("]", 201), "200"},
		{"--args @huge", "16 MiB"},
		{"--args huge", "write @huge"},
		{"--args @absent", "absent"},
		{"--args @-", "args"},
		{"--id=", "--id is empty"},
		{"--id=\ufeffrow-1", "byte order mark"},
		{"--lease 30", "30s"},
		{"--reason see -h", "Usage:"},
		{"--id " + strings.Repeat("x", syntax.MaxText+1), "4 KiB"},
		{"--id 1 --amount 42.00 --currency USD", "minor units"},
		{"--id 1 --amount= --currency USD", "--amount is empty"},
		{"--payee acme", "--amount"},
		{"--inputs {", "--inputs"},
		{"--inputs-digest abc", "hex"},
		{"--timestamp yesterday", "timestamp"},
		{"--lease 0s", "--lease"},
		{"--reverses " + claim, "reverses"},
		{"--log nowhere", "no log at nowhere"},
		{"--log=", "is empty"},
		{"--signer other.pem", "wrong key"},
		{"--signer log.pub", "--signer"},
	} {
		stdout, stderr := d.exits(2, "claim"+intent+c.flags)
		d.wantIn(stderr, c.cause)
		if stdout != "" {
			t.Errorf("%.40s printed %s", c.flags, stdout)
		}
		_, stderr = d.exits(125, "run"+intent+c.flags+" -- provider")
		d.wantIn(stderr, c.cause)
	}
	for line, cause := range map[string]string{
		"settle " + claim + " --status done":                       "succeeded, failed, declined, unknown",
		"settle " + claim + " --status succeeded --amount 42.00":   "minor units",
		"settle " + claim + " --status succeeded --result absent":  "absent",
		"settle " + ref + " --status succeeded":                    "not the action_ref",
		"settle abc --status succeeded":                            "64 hex digits",
		"resolve " + ref + " --status succeeded":                   "--reason is missing",
		"resolve " + ref + " --status failed --reason impatient":   "pending",
		"resolve " + claim + "x --status failed --reason mistyped": "64 hex digits",
		"export --output log/key.pem":                              "inside the log",
		"list --since 01/02/2026":                                  "--since",
		"init":                                                     "unchanged",
		"init --log nowhere --key log.pub":                         "key",
	} {
		_, stderr := d.exits(2, line)
		d.wantIn(stderr, cause)
	}
	if d.ok("export") != before || exists(d.path("nowhere")) {
		t.Error("bad input wrote something")
	}
	d.wantCharges(0)
}

func TestRowOfACRLFFileIsRefused(t *testing.T) {
	d := newLog(t)
	_, stderr := d.exits(2, "claim --agent a --type t --scope s --id", "row-1\r")
	d.wantIn(stderr, "carriage return")
}

func TestArgsAsPeopleSaveThem(t *testing.T) {
	d := newLog(t)
	const claim = "claim --agent a --type t --scope s --args"
	ref := d.member(d.ok(claim, `{"a":1,"b":"é"}`), "action_ref")
	const saved = "\ufeff{\r\n  \"b\": \"é\",\r\n  \"a\": 1.0\r\n}\r\n"
	var wide []byte
	for _, unit := range utf16.Encode([]rune(saved)) {
		wide = append(wide, byte(unit), byte(unit>>8))
	}
	for _, content := range []string{saved, string(wide)} {
		d.write("args.json", content)
		answer, _ := d.exits(81, claim, "@args.json")
		d.wantIn(answer, ref)
	}
}

func TestUnheardProceedIsNotASuccess(t *testing.T) {
	d := newLog(t)
	cmd := d.command("claim " + payment)
	cmd.Stdout, cmd.Stderr = closedPipe(t), d.messages()
	if code := exitCode(cmd.Run()); code != 2 {
		t.Errorf("exit code %d", code)
	}
	d.wantIn(d.read("stderr"), d.only().Claim)
}

func TestSlowReaderDoesNotHoldTheLog(t *testing.T) {
	d := newLog(t)
	args := strings.Repeat("0123456789", 3*spoolMemory/10)
	d.write("args.json", fmt.Sprintf("%q", args))
	show := d.command("show --json", d.member(d.ok("claim "+payment+"--args @args.json"), "action_ref"))
	stdout, _ := show.StdoutPipe()
	d.start(show)
	first := make([]byte, 1)
	if _, err := stdout.Read(first); err != nil {
		t.Fatal(err)
	}
	d.ok("claim --agent a --type t --scope s")
	rest, _ := io.ReadAll(stdout)
	var shown struct{ Args string }
	if err := json.Unmarshal(append(first, rest...), &shown); err != nil || shown.Args != args || show.Wait() != nil {
		t.Errorf("show gave %d bytes of the arguments (%v)", len(shown.Args), err)
	}
}

func TestPassphrase(t *testing.T) {
	d := newDesk(t)
	key, _ := keys.Generate()
	block, err := ssh.MarshalPrivateKeyWithPassphrase(key, "", []byte("sesame"))
	if err != nil {
		t.Fatal(err)
	}
	d.write("id", string(pem.EncodeToMemory(block)))
	_, stderr := d.exits(2, "init --key id")
	d.wantIn(stderr, "set COUNTERFOIL_PASSPHRASE")

	d.env = append(d.env, "COUNTERFOIL_PASSPHRASE=sesame")
	d.ok("init --key id")
	if got := d.ok(runPayment + "-- provider env:COUNTERFOIL_PASSPHRASE"); got != "COUNTERFOIL_PASSPHRASE=\n" {
		t.Errorf("the command saw %q", got)
	}
	d.env = append(d.env, "COUNTERFOIL_PASSPHRASE=barley")
	_, stderr = d.exits(2, "key")
	d.wantIn(stderr, "check COUNTERFOIL_PASSPHRASE")
}
