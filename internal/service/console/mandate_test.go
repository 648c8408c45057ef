package console

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/receipt"
)

func TestMandatesAreATreeWithAHistory(t *testing.T) {
	r := newRig(t)
	team := receipt.Mandate{ID: "team & co", Agent: "planner", Currency: "USD", Budget: "5000", MayDelegate: true}
	r.issue(team)
	team.Budget, team.MaxAmount = "10000", "9000"
	r.issue(team)
	r.issue(receipt.Mandate{ID: "buyer", Parent: team.ID, Agent: "planner/buyer", Budget: "50000"})
	r.issue(receipt.Mandate{ID: "errand", Parent: "buyer", Agent: "planner/buyer/errand", Uses: 3})
	r.paid(pay("planner/buyer/errand", "pay", "order:1000", 4200, "USD", "acme"))
	for i := range 60 {
		m := receipt.Mandate{ID: fmt.Sprint("run-", i), Parent: team.ID, Task: fmt.Sprint(i), Expires: r.log.Now().Add(time.Hour)}
		if r.issue(m); i == 59 {
			r.must(r.log.Revoke(t.Context(), m.ID))
		}
	}
	r.log.Advance(time.Hour)
	p := r.as("audit")
	page := p.get(200, "/mandates")
	r.wantInOrder(page, "team &amp; co", "$58.00 left", "<ul>", ">buyer<", "$458.00 left", "draws on team &amp; co, which has $58.00 left",
		"<ul>", ">errand<", "Uses: 1 of 3", "</ul>", "run-59", "revoked", "run-58", "expired", "All 61 children")
	if strings.Contains(page, "run-50") || strings.Contains(page, "Freeze") {
		t.Error("the tree shows every finished child, or offers an auditor a freeze")
	}
	r.wantInOrder(p.get(200, "/mandate?id=team+%26+co"), "All 61, newest first", "Version 1 issued", "$50.00", "Version 2 issued", "$50.00 → $100.00", "none → $90.00")
	r.wantInOrder(p.get(200, "/mandate?id=team+%26+co&page=2"), "run-9<", "run-0<", ">buyer<")
	r.wantInOrder(p.get(200, "/mandate?id=run-59"), "Above it", "Version 1 issued", "Revoked")

	r.issue(receipt.Mandate{ID: "run-3", Parent: team.ID, Task: "3"}) // a new version brings one back
	r.wantInOrder(p.get(200, "/mandates"), "run-3<", ">buyer<")
}

func TestFreezing(t *testing.T) {
	r := newRig(t)
	r.issue(receipt.Mandate{ID: "ops", Agent: "bot", Currency: "USD", Budget: "5000"})
	p, in := r.as("on-call"), pay("bot", "pay", "order:1000", 100, "USD", "acme")
	r.wantInOrder(p.get(200, "/mandates"), `action="/agent?name=bot"`, `value="freeze"`)
	r.as("audit").post(403, "/agent?name=bot", "control", "freeze")
	p.post(400, "/agent?name=bot", "control", "release")
	before := r.size()
	for range 2 {
		p.post(303, "/agent?name=bot", "control", "freeze", "reason", "it loops")
	}
	if r.size() != before+1 || r.log.Expect(in, chain.Denied).Code != "frozen" {
		t.Error("it was not frozen once")
	}
	r.wantInOrder(p.follow(), "Agent frozen", "by on-call", "it loops")
	lift := append(p.hidden("seen"), "control", "unfreeze")
	r.wantInOrder(p.get(200, "/mandate?id=ops"), "which is frozen", "Agent frozen")
	p.post(303, "/agent?name=bot", lift...)
	p.post(303, "/agent?name=bot", "control", "freeze", "reason", "it loops again")
	p.post(409, "/agent?name=bot", lift...) // the old form must not lift the new freeze
	p.post(303, "/agent?name=bot", append(p.hidden("seen"), "control", "unfreeze")...)
	r.log.Expect(in, chain.Proceed)
	r.log.Verified()
}

func TestAnEmptyLogShowsTheNextCommand(t *testing.T) {
	p := newRig(t).as("on-call")
	for path, command := range map[string]string{"/": "run", "/actions": "run", "/overview": "run", "/mandates": "mandate issue", "/decisions": "mandate issue"} {
		p.wantInOrder(p.get(200, path), "<pre>counterfoil "+command+" --")
	}
}
