package service

import (
	"encoding/json"
	"fmt"
	"net/http"
	"testing"
)

// These are the routes that the Python and TypeScript clients rely on. Their own tests go further.

func TestFindClaimsNothing(t *testing.T) {
	r := newRig(t, Config{})
	r.want(200, `{"action":null}`, "bot", "POST /v1/find", order+`,"args":{"n":1}}`)
	first := r.want(200, `"PROCEED"`, "bot", claims, order+`,"args":{"n":1}}`)
	r.want(200, first.get("action_ref"), "bot", "POST /v1/find", order+`,"args":{"n":1.0}}`)
	r.want(200, `{"action":null}`, "rival", "POST /v1/find", order+`,"args":{"n":1}}`)
	r.want(200, `{"action":null}`, "bot", "POST /v1/find", order+`,"reverses":"ch_none"}`)
	r.want(403, "forbidden", "rival", "POST /v1/find", order+`,"agent_id":"bot"}`)
}

func TestOnlyAnOperatorsEvidenceIsAFinding(t *testing.T) {
	for who, recorded := range map[string]bool{"bot": false, "operator": true} {
		r := newRig(t, Config{})
		first := r.want(200, `"PROCEED"`, "bot", claims, order+`}`)
		revision := r.want(200, "unknown", "bot", "POST /v1/claims/"+first.get("claim")+"/outcome", `{"status":"unknown"}`).get("revision")
		at := " /v1/actions/" + first.get("action_ref")
		r.want(200, first.get("first_key"), who, "GET"+at+"/query", "")

		const paid = `{"provider":"bank","revision":%q,"records":[{"id":"t1","state":"succeeded","amount":"4200","currency":"USD"}]}`
		r.want(404, "no_action", "rival", "POST"+at+"/evidence", fmt.Sprintf(paid, revision))
		r.want(400, "either records or error", who, "POST"+at+"/evidence", `{"provider":"bank","revision":"`+revision+`"}`)
		r.want(400, "records", who, "POST"+at+"/evidence", `{"provider":"bank","revision":"`+revision+`","records":null}`)
		r.want(200, "changed during the lookup", who, "POST"+at+"/evidence", fmt.Sprintf(paid, zeros))
		r.want(200, fmt.Sprintf(`"recorded":%t,"next":"replay"`, recorded), who, "POST"+at+"/evidence", fmt.Sprintf(paid, revision))
		if action := r.want(200, `"succeeded"`, "bot", "GET"+at, ""); (action.members["matched"] == true) != recorded {
			t.Errorf("after the evidence of %s: %s", who, action.text)
		}
	}
}

func TestAnAmountIsWrittenInTheProvidersUnits(t *testing.T) {
	r := newRig(t, Config{})
	const spell = "POST /v1/rails/stripe/amount"
	r.want(200, `"4200"`, "bot", spell, `{"amount":"4200","currency":"USD"}`)
	r.want(200, `"500000"`, "bot", spell, `{"amount":"5000","currency":"isk"}`)
	r.want(400, "can take", "bot", spell, `{"amount":"150","currency":"MGA"}`)
	r.want(400, "can take", "bot", spell, `{"amount":"4.2","currency":"USD"}`)
}

func TestARefusalIsAFailureOnlyForALoneSend(t *testing.T) {
	r := newRig(t, Config{})
	const sort, limited = "POST /v1/rails/stripe/sort", `"status":429,"headers":{"request-id":"req_1"},"body":"{\"error\":{\"type\":\"invalid_request_error\",\"code\":\"rate_limit\"}}"}`
	r.want(200, `"failed"`, "bot", sort, `{"sends":1,`+limited)
	r.want(200, `"unknown"`, "bot", sort, `{"sends":2,`+limited)
	r.want(200, `"unknown"`, "bot", sort, `{`+limited)
	r.want(200, `"failed"`, "bot", sort, `{"sends":0}`)
	r.want(400, "at least one send", "bot", sort, `{"sends":0,`+limited)
	r.want(400, "bad_request", "bot", "POST /v1/rails/nobody/sort", `{}`)
}

func TestToolCallsFollowTheRulesSent(t *testing.T) {
	r := newRig(t, Config{})
	rules, err := json.Marshal(`{"tools":{"pay":{"id":"{invoice}","key":"key","failed":["^Busy"]}}}`)
	must(t, err)
	call := `{"rules":` + string(rules) + `,"tool":{"name":"pay"},"scope":"desk"`
	r.want(200, `"once"`, "bot", "POST /v1/tools/describe", call+`}`)
	r.want(409, "the argument invoice is needed", "bot", "POST /v1/tools/claim", call+`,"arguments":{}}`)

	call += `,"arguments":{"invoice":"7"}`
	first := r.want(200, `"arguments":{"invoice":"7","key":"`, "bot", "POST /v1/tools/claim", call+`}`)
	r.want(200, `"failed"`, "bot", "POST /v1/tools/sort", call+`,"text":"Busy","is_error":true}`)
	r.want(200, `"unknown"`, "bot", "POST /v1/tools/sort", call+`,"text":"Timeout","is_error":true}`)
	r.want(200, `"succeeded"`, "bot", "POST /v1/claims/"+first.get("claim")+"/outcome", `{"status":"succeeded","result":1}`)
	r.want(409, "this is a replay", "bot", "POST /v1/tools/claim", call+`}`)
	r.want(403, "forbidden", "rival", "POST /v1/tools/claim", call+`,"agent_id":"bot"}`)
	r.want(400, "rules: ", "bot", "POST /v1/tools/describe", `{"rules":"../mcp/toolrule/stripe.json","tool":{"name":"pay"}}`)
}

func TestOnlyASidecarsSecondTokenIsAnOperators(t *testing.T) {
	r := newRig(t, Config{SidecarToken: "first", SidecarOperatorToken: "second"})
	for secret, status := range map[string]int{"first": http.StatusForbidden, "second": http.StatusOK} {
		r.want(status, "", "", "GET /v1/checkpoint", "", header("Authorization", "Bearer "+secret))
	}
}
