package release

// The chapters of the story whose receipts are of the format's version 2.

// delegate gives a sub-agent a part of a mandate, spends it with two approvals, and has a look-alike held.
func (a *author) delegate() {
	a.write("second.pub", a.ok("init --log second"))
	a.ok("mandate issue --id team --agent planner --currency USD --budget 10000 --delegate helper --approve-above 500 " +
		"--approver other.pub --approver second.pub --approvals 2 --hold-similar 1h --similar-margin 10 --similar-by payee")
	a.ok("mandate delegate --parent team --agent planner/hotels --budget 2000")
	const flags = "--agent planner/hotels --type book --currency USD --payee inn --amount "
	request := a.member(a.exits(84, "claim "+flags+"900 --scope room:1"), "request")
	for _, approver := range []string{"other", "second"} {
		a.ok("approve " + request + " --yes --key " + approver + "/key.pem")
	}
	claim, _ := a.claim(flags+"900 --scope room:1", skipped+`\n80$`)
	a.ok("settle " + claim + " --status succeeded")
	a.member(a.exits(84, "claim "+flags+"901 --scope room:2"), "blocked_by")
	a.add(call{Line: "claim " + flags + "1101 --scope room:3", Answer: `"over_limit".*\n84$`}, "")
}

// sign has an agent sign its claim and its outcome. Its unsigned claim is refused from then on.
func (a *author) sign() {
	a.write("agent.pem", a.read("other/key.pem"))
	a.ok("mandate trust other.pub --role agent --agent signer")
	const flags = "--agent signer --type mail.send --scope "
	claim, _ := a.claim(flags+"signed --agent-key agent.pem", skipped+`\n80$`)
	a.ok("settle " + claim + " --status succeeded --agent-key agent.pem")
	a.add(call{Line: "claim " + flags + "unsigned", Answer: `"DENIED".*\n84$`}, "")
	a.Audits = append(a.Audits, "counterfoil-verify log.jsonl --key log.pub --agent-key signer=other.pub")
}

// try makes a trial log, in which an action runs again and a frozen agent acts.
func (a *author) try() {
	a.write("trial.pub", a.ok("init --watch --log trial"))
	a.TrialCall = call{Line: "run --agent jobs --type job.run --scope tried --args 1 -- provider exit:9", Answer: `^again\n0$`}
	for range 2 {
		a.ok("run --log trial --agent jobs --type job.run --scope tried --args 1 -- provider say:again")
	}
	a.ok("freeze cold --log trial")
	a.member(a.ok("claim --log trial --agent cold --type buy --scope any"), "would")
	a.write("trial.jsonl", a.ok("export --log trial"))
	a.pack("trial", "trial.zip")
}
