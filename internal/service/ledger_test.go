package service

import (
	"strings"
	"testing"
)

func TestAnAgentsLedgerIsItsOwn(t *testing.T) {
	r := newRig(t, Config{})
	const inTask = `,"context":{"task":"trip"}}`
	mine, theirs := r.want(200, "PROCEED", "bot", claims, order+inTask), r.want(200, "PROCEED", "rival", claims, order+inTask)
	r.want(200, "succeeded", "bot", "POST /v1/claims/"+mine.get("claim")+"/outcome", `{"status":"succeeded"}`)
	const get = "GET /v1/ledger?task=trip"
	if got := r.want(200, `"done":[{"action_ref":"`+mine.get("action_ref"), "bot", get, ""); strings.Contains(got.text, theirs.get("action_ref")) {
		t.Fatalf("it shows another agent's action: %s", got.text)
	}
	r.want(200, `"open":[{"action_ref":"`+theirs.get("action_ref"), "auditor", get, "")
	r.want(403, "not \\\"rival", "bot", get+"&agent_id=rival", "")
	r.want(200, `"done":[],"open":[]`, "bot", "GET /v1/ledger?task=another", "")
	r.want(400, "task is missing", "bot", "GET /v1/ledger", "")
}
