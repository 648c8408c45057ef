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

func TestVerifyHoldsAnAgentToItsOwnKeys(t *testing.T) {
	d := newLog(t)
	own, planted := d.keyPair("own"), d.keyPair("planted")
	pay := func(id, key string) {
		answer := d.ok("claim --agent bot --type pay --amount 100 --currency USD --id "+id+" --scope "+id, "--agent-key", key)
		d.ok("settle --status succeeded --agent-key "+key, d.member(answer, "claim"))
	}
	d.ok("mandate trust --role agent --agent bot", own)
	pay("first", "own.pem")
	d.ok("export -o first.jsonl")
	d.wantIn(d.ok("verify first.jsonl --key log.pub --fail-on any --tables t --show first --agent-key bot="+own), "the agent's key "+own)
	d.wantIn(d.read("t/actions.csv"), ",agent_signature,")

	d.ok("mandate trust --role agent --agent bot", planted)
	pay("second", "planted.pem")
	d.ok("export -o second.jsonl")
	out := d.ok("verify second.jsonl --key log.pub --save state")
	d.wantIn(out, "trusted to sign for bot\n      $1.00 paid under it")
	d.ok("export --since second.jsonl -o nothing.jsonl")
	for _, input := range []string{"second.jsonl", "nothing.jsonl --resume state"} {
		out, _ = d.exits(1, "verify --key log.pub --agent-key bot="+own+" "+input)
		d.wantIn(out, "(wrong_agent_key): the authorization in receipt 5")
		d.wantIn(d.ok("verify --key log.pub --agent-key bot="+own+" --agent-key bot="+planted+" "+input), "bot: nothing was authorized")
	}
	d.exits(2, "verify second.jsonl --key log.pub --agent-key "+own)
}

func TestVerifySaysWhereAnAgentsKeyProvesNothing(t *testing.T) {
	d := newLog(t)
	own := d.keyPair("own")
	d.ok("mandate trust --role agent --agent bot", own)
	d.wantIn(d.ok("mandate issue --id team --agent bot --currency USD --may-delegate --hold-similar 7d"), "604800000")
	d.ok("mandate delegate --parent team --agent bot/x")
	d.ok("claim --agent bot/x --type pay --scope s --amount 777 --currency USD")
	d.ok("export -o log.jsonl")
	out := strings.Join(strings.Fields(d.ok("verify log.jsonl --key log.pub --agent-key bot="+own+" --agent-key typo="+own)), " ")
	d.wantIn(out, `such as "bot/x": they draw on its budget`)
	d.wantIn(out, "typo: the log has no such agent")
}

func TestTakingOverWarnsOfAMandateThatTheTrialUsedUp(t *testing.T) {
	d := newDesk(t)
	d.ok("init --watch --log trial")
	d.ok("--log trial mandate issue --id ops --agent bot --currency USD --budget 100")
	d.ok("--log trial claim --agent bot --type pay --scope s --amount 777 --currency USD")
	_, said := d.exits(0, "init --from trial")
	d.wantIn(said, "mandate ops has nothing left")
}

func TestASecondLogFromOneTrialStartsOnHold(t *testing.T) {
	d := newDesk(t)
	const pay = " claim --agent bot --type pay --scope s --amount 777 --currency USD"
	d.ok("init --watch --log trial")
	d.ok("init --from trial --log first")
	d.ok("--log first" + pay)
	_, said := d.exits(0, "init --from trial --log second")
	d.wantIn(said, "on hold")
	if out, _ := d.exits(82, "--log second"+pay); !strings.Contains(out, "restored") {
		t.Errorf("the second log answered %s", out)
	}
	d.ok("--log second lift --reason first-is-gone")
	d.ok("--log second claim --agent bot --type pay --scope other")
}

func TestATrialsReportSaysWhatWouldHaveBeenStopped(t *testing.T) {
	d := newDesk(t)
	d.write("log.pub", d.ok("init --watch"))
	ref := d.attempted("succeeded")
	d.attempted("succeeded")
	d.ok("export -o log.jsonl")
	out, said := d.exits(3, "verify log.jsonl --key log.pub --html page.html --show", ref)
	for _, part := range []string{"TRIAL", "skipped: 1 claim for $42.00", "Run again", "would be     SKIP"} {
		d.wantIn(out, part)
	}
	if page := d.read("page.html"); strings.Contains(out+said+page, "no key") || !strings.Contains(page, "skipped: 1 claim") {
		t.Errorf("%s%s%s", out, said, page)
	}
}

func TestTablesFollowAChildMandateAndEveryApproval(t *testing.T) {
	d := newLog(t)
	ada, bob := d.keyPair("ada"), d.keyPair("bob")
	terms := "mandate issue --id team --agent lead --currency USD --approve-all --approvals 2 --approver " + ada + " --approver " + bob
	d.ok(terms + " --budget 100")
	d.ok("mandate issue --id errand --agent bot --parent team")
	d.ok(terms + " --budget 900")
	const claim = "claim --agent bot --type pay --scope s --id one --amount 500 --currency USD"
	denied, _ := d.exits(84, claim)
	for _, name := range []string{"ada", "bob"} {
		d.ok("--actor "+name+" approve --key "+name+".pem", d.member(denied, "request"))
	}
	d.ok("settle --status succeeded", d.member(d.ok(claim), "claim"))
	d.ok("export -o log.jsonl")
	out := d.ok("verify log.jsonl --key log.pub --tables t --show one")
	for _, part := range []string{"by ada", "by bob", "under        team, version 2", "budget from $1.00 to $9.00\n      $5.00 paid under it"} {
		d.wantIn(out, part)
	}
	d.wantIn(d.read("t/actions.csv"), `errand,1,"ada, bob"`)
	d.wantIn(d.read("t/actions.csv"), ",team,")
}
