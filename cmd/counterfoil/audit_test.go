package main

import (
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/counterfoil/counterfoil/internal/test/forge"
)

func TestTorchwoodAcceptsATLogProof(t *testing.T) {
	if _, err := exec.LookPath("check-tlog-proof"); err != nil {
		t.Skip("check-tlog-proof is not installed")
	}
	d := newLog(t)
	ref := d.attempted("succeeded", "--id", "first")
	d.attempted("failed", "--id", "second")
	torchwood := func(proof string) (string, error) {
		cmd := exec.Command("check-tlog-proof", strings.TrimSpace(d.read("log.pub")))
		cmd.Stdin = strings.NewReader(proof)
		out, err := cmd.CombinedOutput()
		return string(out), err
	}
	for flags, want := range map[string]string{"": `"status":"succeeded"`, " --receipt 1": `"id":"first"`} {
		proof := d.ok("prove --format tlog-proof"+flags, ref)
		if receipt, err := torchwood(proof); err != nil || !strings.Contains(receipt, want) {
			t.Errorf("%v: %s\n%s", err, receipt, proof)
		}
		if _, err := torchwood(strings.NewReplacer("index 1", "index 3", "index 2", "index 3").Replace(proof)); err == nil {
			t.Error("a proof passes for another place in the log")
		}
	}
	_, said := d.exits(2, "prove --format tlog-proof --receipt 3", ref)
	d.wantIn(said, "[0 1 2]")
}

func TestExportSince(t *testing.T) {
	d := newLog(t)
	d.attempted("succeeded", "--id", "may")
	d.ok("export -o may.jsonl.gz")
	d.ok("verify may.jsonl.gz --key log.pub --save state")
	d.ok("export --since may.jsonl.gz -o nothing.jsonl")
	d.wantIn(d.ok("verify nothing.jsonl --key log.pub --resume state"), "3 receipts from state, and 0 new")
	d.attempted("succeeded", "--id", "june")
	d.ok("export --since nothing.jsonl -o june.jsonl")
	if lines := strings.Count(d.read("june.jsonl"), "\n"); lines != 3 {
		t.Errorf("the new part has %d lines", lines)
	}
	d.wantIn(d.ok("verify june.jsonl --key log.pub --resume state"), "VALID: 5 receipts")
	d.exits(2, "export --since june.jsonl -o june.jsonl")

	key := forge.Key("other")
	d.write("other.note", string(forge.New(key, forge.Genesis("other", key, time.Unix(1e9, 0))).Checkpoint()))
	for _, name := range []string{"other.note", "log.pub"} {
		if out, said := d.exits(2, "export --since", name); out != "" || !strings.Contains(said, "the checkpoint") {
			t.Errorf("since %s: %s%s", name, out, said)
		}
	}
}

func TestAMandateAlwaysNamesItsActor(t *testing.T) {
	d := newLog(t)
	d.ok("mandate issue --agent bot")
	d.wantIn(strings.Split(d.ok("export"), "\n")[1], `"actor":"`)
}
