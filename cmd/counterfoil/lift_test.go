package main

import "testing"

func TestLiftFreesOnlyWhatNeverRan(t *testing.T) {
	d := newLog(t)
	const claim = "claim --agent a --type pay --amount 5 --currency USD --scope "
	ran := d.member(d.ok(claim+"ran"), "action_ref")
	d.ok("backup old.backup")
	d.ok("--log new restore --new-key old.backup")
	d.exits(82, "--log new "+claim+"held")

	_, messages := d.exits(0, "--log new lift --reason checked")
	d.wantIn(messages, "the hold is lifted")
	d.exits(82, "--log new "+claim+"held")

	_, messages = d.exits(0, "--log new lift --reason checked --free")
	d.wantIn(messages, "there is no hold")
	d.wantIn(messages, ran+" was open in the old log")
	d.wantIn(messages, "held actions freed: 1")
	d.ok("--log new " + claim + "held")
	d.exits(82, "--log new "+claim+"ran")
}
