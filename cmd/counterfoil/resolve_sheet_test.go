package main

import (
	"strings"
	"testing"

	"github.com/counterfoil/counterfoil/internal/test/stripetest"
)

func TestResolveFromAWorksheet(t *testing.T) {
	d := newLog(t)
	refs := map[string]string{}
	for _, name := range []string{"paid", "held", "moved", "unsure", "also"} {
		refs[name] = d.member(d.ok("claim --agent a --type pay --amount 5 --currency USD --provider stripe --tagged --lease 1ms --scope "+name), "action_ref")
	}
	d.withStripe().Add(stripetest.Object{Amount: 5, Ref: refs["held"]})
	lines := strings.Split(d.ok("list --state unknown --csv"), "\n") // newest first
	for i, filled := range []string{"succeeded,tr_2,", ",,", "failed,,", "failed,,sure", "succeeded,tr_1,"} {
		lines[i+1] = strings.TrimSuffix(lines[i+1], ",,") + filled
	}
	d.write("sheet.csv", strings.Join(lines, "\r\n"))
	d.ok("resolve " + refs["moved"] + " --status succeeded --provider-id tr_9 --reason seen")

	_, messages := d.exits(2, "resolve --csv sheet.csv")
	d.wantIn(messages, "nothing was recorded: sheet.csv: line 2: the reason is empty")
	_, messages = d.exits(1, "resolve --csv sheet.csv --reason bank --dry-run")
	d.wantIn(messages, "warning: "+refs["held"]+": stripe holds pi_1")
	d.wantIn(d.ok("show "+refs["paid"]), "State      unknown")

	out, messages := d.exits(1, "resolve --csv sheet.csv --reason bank")
	d.wantIn(out, "2 succeeded, 1 failed, 0 already so, 1 left empty, 1 refused")
	d.wantIn(messages, "line 4 is refused: its state is now succeeded as tr_9")
	d.wantIn(d.ok("show "+refs["paid"]), "tr_1")

	// The retry of a row that was freed is a new attempt, of which the sheet says nothing.
	d.env = append(d.env, "STRIPE_API_KEY=")
	d.ok("claim --agent a --type pay --amount 5 --currency USD --provider stripe --tagged --lease 1ms --scope held")
	out, messages = d.exits(1, "resolve --csv sheet.csv --reason bank")
	d.wantIn(out, "0 succeeded, 0 failed, 2 already so, 1 left empty, 2 refused")
	d.wantIn(messages, "line 5 is refused: it has changed since it was listed")
	d.write("bare.csv", "action_ref,status\n"+refs["held"]+",failed\n"+refs["unsure"]+",failed\n")
	out, messages = d.exits(1, "resolve --csv bare.csv --reason bank")
	d.wantIn(out, "0 succeeded, 1 failed, 0 already so, 0 left empty, 1 refused")
	d.wantIn(messages, "line 2 is refused: it has been retried or disputed")
	d.wantValid()
}
