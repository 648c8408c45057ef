package release

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/counterfoil/counterfoil/internal/test/anchortest"
	"github.com/counterfoil/counterfoil/internal/test/evmtest"
)

// testExitCodes lists the codes that the real programs give.
func testExitCodes(t *testing.T) {
	d := newDesk(t)
	var lines []string
	// see runs a line. Where it prints a word that is kept, that shows the scene to be the one meant.
	see := func(when, line, says string) {
		t.Helper()
		out, said, code := d.run(line, "")
		if !strings.Contains(out+said, says) {
			t.Errorf("%s did not say %q:\n%s%s", line, says, out, said)
		}
		lines = append(lines, fmt.Sprintf("%s: %d", when, code))
	}
	see("list, no log", "list", "")
	see("an unknown command", "nonsense", "")
	see("--version", "--version", "version")
	d.write("log.pub", d.ok("init --name example.com/exits"))
	see("init, a log is there", "init", "")

	agentCodes(d, see)
	auditorCodes(d, see)
	operatorCodes(d, see)
	Hold(t, "promised/exit-codes.txt", lines)
}

func agentCodes(d *desk, see func(when, line, says string)) {
	const as = " --agent a --type pay --scope "
	see("claim, PROCEED", "claim"+as+"pending --id p --args 1 --lease 24h", "PROCEED")
	see("run, done now", "run"+as+"done --args 1 -- provider say:hello", "hello")
	see("run, done earlier", "run"+as+"done --args 1 -- provider exit:9", "hello")
	see("claim, SKIP", "claim"+as+"done --args 1", "SKIP")
	see("run, the command exits with 9", "run"+as+"unknown --args 1 -- provider exit:9", "")
	see("run, signal 9 ends the command", "run"+as+"killed -- provider die", "")
	see("run, the command cannot start", "run"+as+"absent -- no-such-program", "")
	d.ok("freeze cold")
	for command, tail := range map[string]string{"claim": "", "run": " -- provider"} {
		see(command+", PENDING", command+as+"pending --id p --args 1"+tail, "PENDING")
		see(command+", UNKNOWN", command+as+"unknown --args 1"+tail, "UNKNOWN")
		see(command+", CONFLICT", command+as+"other --id p"+tail, "CONFLICT")
		see(command+", DENIED", command+" --agent cold --type pay --scope any"+tail, "DENIED")
		see(command+", bad usage", command+" --nonsense"+tail, "")
		see(command+", --help beside other flags", command+as+"any --help"+tail, "")
		see(command+", no log", command+" --log nowhere"+as+"any"+tail, "")
	}
	see("settle, no such claim", "settle "+strings.Repeat("0", 64)+" --status failed", "")
}

func auditorCodes(d *desk, see func(when, line, says string)) {
	export := d.ok("export")
	d.write("good", export)
	d.write("bad", strings.Replace(export, `"pay"`, `"buy"`, 1))
	for _, program := range []string{"verify", "counterfoil-verify"} {
		see(program+", valid", program+" good --key log.pub --json", `"valid":true`)
		see(program+", invalid", program+" bad --key log.pub --json", "bad_signature")
		see(program+", no key", program+" good --json", "no_key")
		see(program+", no file", program+" absent --key log.pub", "")
		see(program+", --strict and an open action", program+" good --key log.pub --strict", "")
	}
	ref := d.member(d.exits(80, "claim --agent a --type pay --scope done --args 1"), "action_ref")
	d.write("packet", strings.ReplaceAll(d.ok("prove "+ref), `"done"`, `"undone"`))
	see("cosign, an invalid packet", "cosign packet --key log/key.pem --log-key log.pub", "")
	see("conformance, a case fails", "conformance --exec provider --level digests", "")
}

func operatorCodes(d *desk, see func(when, line, says string)) {
	see("status, nothing has waited long", "status --max-wait 24h", "")
	see("status, something has", "status --max-wait 0s", "")
	d.exits(9, "run --agent a --type pay --scope bank --id b --amount 1 --currency USD --provider bank -- provider exit:9")
	see("reconcile, an action stays unknown", "reconcile --provider bank --exec provider", "")
	see("erase, a pending action is left", "erase --scope pending", "")

	witness, node := anchortest.StandInWitness(d, d.read("log.pub")), evmtest.StandIn(d)
	d.write("account.key", evmtest.FundedKey)
	see("anchor, anchored", "anchor --witness "+witness.URL, "")
	see("anchor, not final yet", "anchor --wait 0s --evm-key account.key --evm "+node.URL, "")
	d.ok("init --log fork --name example.com/exits --key log/key.pem")
	see("anchor, the witness saw another history", "anchor --log fork --witness "+witness.URL, "")
	see("anchor check, invalid", "anchor check bad --key log.pub --evm "+node.URL, "")
	node.Mine(evmtest.Finality)
	d.ok("anchor --evm-key account.key --evm " + node.URL)
	d.write("anchored", d.ok("export"))
	see("anchor check, valid", "anchor check anchored --key log.pub --evm "+node.URL, "VALID")
	see("anchor check, no key", "anchor check anchored --evm "+node.URL, "")

	see("check, sound", "check --json", `"sound":true`)
	must(d, os.RemoveAll(d.path("log/db")))
	see("check, damaged", "check --json", `"sound":false`)
}
