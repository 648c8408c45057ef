package main

import (
	"testing"

	"github.com/counterfoil/counterfoil/internal/test/anchortest"
	"github.com/counterfoil/counterfoil/internal/test/stripetest"
)

func TestARestoredLogAsksTheProvider(t *testing.T) {
	d := newLog(t)
	fake := d.withStripe()
	d.ok("backup --with-key night.backup")
	paid := "claim " + stripePayment + "--id a"
	first := d.ok(paid)
	fake.Add(stripetest.Object{Amount: 4200, Ref: d.member(first, "action_ref"), Key: d.member(first, "idempotency_key")})

	d.ok("--log new restore night.backup")
	answer, _ := d.exits(80, "--log new "+paid)
	d.wantIn(answer, `"provider_id":"pi_1"`)

	unpaid := "--log new claim --agent b --type pay --scope s --amount 5 --currency USD --provider stripe --tagged --lease 1ms"
	d.exits(82, unpaid)
	d.ok("--log new reconcile --provider stripe --flight-time stripe=0s")
	d.ok(unpaid)
}

func TestALogBehindItsWitnessDoesNotOpen(t *testing.T) {
	d := newLog(t)
	witness := " --witness " + anchortest.StandInWitness(t, d.ok("key")).URL
	d.ok("backup --with-key night.backup")
	d.ok("claim " + payment + "--id a")
	d.ok("claim --agent b --type t --scope s")
	d.ok("anchor" + witness)
	d.ok("check" + witness)
	d.ok("--log new restore night.backup")
	_, message := d.exits(1, "--log new check"+witness)
	d.wantIn(message, "behind its witness")
	ready, message := d.exits(2, "--log new serve --listen 127.0.0.1:0"+witness)
	if d.wantIn(message, "behind its witness"); ready != "" {
		t.Errorf("serve printed %s", ready)
	}
}

func TestAKeyIsNotTakenOnTrustBesideAService(t *testing.T) {
	d := newLog(t)
	d.ok("--log other init")
	sidecar := d.command("serve --sidecar")
	stdin, _ := sidecar.StdinPipe()
	d.serving(sidecar)
	_, message := d.exits(2, "backup --with-key --signer other/key.pem night.backup")
	d.wantIn(message, "wrong key")
	_, message = d.exits(2, "key rotate --next-signer other/key.pem")
	d.wantIn(message, "stop it first")
	d.ok("key rotate")
	d.ok("backup --with-key night.backup")
	d.ok("--log new restore night.backup")
	_, _ = stdin.Close(), sidecar.Wait()
}

func TestATeamPaysOnceAcrossALostKey(t *testing.T) {
	d := newDesk(t)
	const top, order = "mandate issue --id top --agent orch --currency USD --may-delegate", " --type pay --scope shop --id 7 --amount 5 --currency USD"
	d.ok("init --log old")
	d.ok(top + " --log old")
	d.ok("mandate delegate --parent top --agent orch/a --log old")
	d.ok("run --log old --agent orch/a" + order + " -- true")
	d.ok("restore --new-key old --log between")
	d.ok("restore --new-key between --log new")
	d.ok("lift --reason checked --log new")
	d.ok(top + " --log new")
	d.ok("mandate delegate --parent top --agent orch/b --log new")
	d.exits(83, "claim --log new --agent orch/b"+order)
	d.ok("check --log new")
}
