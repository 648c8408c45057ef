package service

import (
	"context"
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/chain/reconcile"
	"github.com/counterfoil/counterfoil/internal/engine/api"
	"github.com/counterfoil/counterfoil/internal/service/token"
	"github.com/counterfoil/counterfoil/internal/system/fair"
	"github.com/counterfoil/counterfoil/internal/test/logtest"
)

const (
	claims = "POST /v1/claims"
	order  = `{"action_type":"payment.send","scope":"order","payment":{"amount":"4200","currency":"usd"}`
)

var zeros = strings.Repeat("0", 64)

func TestRoutesAndRolesAreThoseOfTheContract(t *testing.T) {
	r := newRig(t, Config{})
	doc, _ := contract()
	allowed := map[any]string{"agent": "bot operator", "reader": "bot auditor operator", "auditor": "auditor operator", "operator": "operator"}
	described := 0
	for _, item := range doc.Paths.Map() {
		described += len(item.Operations())
	}
	if described != len(routes) {
		t.Errorf("%d operations are described, and %d served", described, len(routes))
	}
	for _, route := range routes {
		method, path, _ := strings.Cut(route.pattern, " ")
		role := doc.Paths.Value(path).GetOperation(method).Extensions["x-role"]
		for _, who := range []string{"", "bot", "auditor", "operator"} {
			got := r.do(who, regexp.MustCompile(`{\w+}`).ReplaceAllString(route.pattern, zeros), "")
			refused := got.status == http.StatusUnauthorized && who == "" || got.status == http.StatusForbidden
			if may := role == nil || who != "" && strings.Contains(allowed[role], who); may == refused || got.status >= 500 {
				t.Errorf("%s as %q: %d %s", route.pattern, who, got.status, got.text)
			}
		}
	}
}

func TestLifeOfAPayment(t *testing.T) {
	r := newRig(t, Config{})
	const claim = order + `,"id":"o-1","args":{"n":1e20},"context":{"task":"run"},"reason":"due","tagged":true,"lease_ms":1000,"actor":"pod-7"`
	first := r.want(200, `"PROCEED"`, "bot", claims, claim+`,"secret":"a"}`)
	at, action := "POST /v1/claims/"+first.get("claim"), " /v1/actions/"+first.get("action_ref")
	r.want(200, first.text, "bot", claims, claim+`,"secret":"a"}`)
	r.want(409, `"PENDING"`, "bot", claims, claim+`,"secret":"b","wait_ms":20}`)
	r.want(409, `"fields":["args"]`, "bot", claims, order+`,"id":"o-1"}`)
	r.want(200, `"nonce"`, "bot", at+"/dispatch", `{"id":"nonce","body_base64":"c2lnbmVk"}`)
	seen := r.want(200, `"unknown"`, "bot", at+"/outcome", `{"status":"unknown","reason":"timeout"}`)
	r.want(409, `"UNKNOWN"`, "bot", claims, claim+`,"secret":"a"}`)
	r.want(409, `"DENIED"`, "bot", claims, order+"}")
	r.want(200, `counterfoil_actions{state="unknown"} 1`, "auditor", "GET /metrics", "")

	const result = `{ "n": 9007199254740993, "n": "<\ud800>" }`
	const finding = `{"status":"succeeded","reason":"in the books","result":` + result + `,"revision":"%s"}`
	r.want(422, "stale_finding", "operator", "POST"+action+"/finding", fmt.Sprintf(finding, first.get("claim")))
	done := r.want(200, `"succeeded"`, "operator", "POST"+action+"/finding", fmt.Sprintf(finding, seen.get("revision")))
	r.want(409, base64.StdEncoding.EncodeToString([]byte(result)), "bot", claims, claim+"}")
	r.want(200, result, "bot", "GET"+action+"/bodies/"+done.get("result_digest"), "")
	r.want(200, `"delivered"`, "bot", "POST"+action+"/delivery", `{"order_id":"o-1"}`)
	r.want(200, `"cleared"`, "bot", "POST"+action+"/clearing", `{"confirmed":{"amount":"4200","currency":"usd"},"reason":"paid out"}`)
	r.want(200, `"actor":"bot (pod-7)"`, "bot", "GET"+action+"/receipts", "")
	r.want(200, `"actor":"operator"`, "bot", "GET"+action+"/packet?bodies=true", "")
	r.want(200, first.get("action_ref"), "auditor", "GET /v1/actions?state=Succeeded,failed&since=2026-01-01", "")
	r.want(200, `"spent":"4200"`, "bot", "GET /v1/track-record", "")
	r.want(200, `{"checkpoint":`, "auditor", "GET /v1/export", "")
	r.log.Verified()
}

func TestAnAgentKnowsOnlyItself(t *testing.T) {
	r := newRig(t, Config{})
	theirs := r.want(200, "PROCEED", "rival", claims, order+`,"args":1}`)
	ref, claim := theirs.get("action_ref"), theirs.get("claim")
	r.want(200, `"seq"`, "operator", "POST /v1/receipts", `{"receipt":{"kind":"mandate","mandate":{"id":"m","version":1,"agent_id":"rival"}}}`)
	for _, c := range [][3]string{
		{ref, "GET /v1/actions/ID"}, {ref, "GET /v1/actions/ID/receipts"}, {ref, "GET /v1/actions/ID/packet"},
		{ref, "GET /v1/actions/ID/bodies/" + r.log.Current(ref).Intent.ArgsDigest},
		{ref, "POST /v1/actions/ID/delivery", `{"order_id":"1"}`}, {ref, "POST /settle/ID"}, {ref, claims, order + `,"reverses":"ID"}`},
		{claim, "POST /v1/claims/ID/outcome", `{"status":"failed"}`}, {claim, "POST /v1/claims/ID/dispatch", `{"id":"n","body_base64":"AA=="}`},
		{claim, "POST /v1/receipts", `{"receipt":{"kind":"outcome","authorization":"ID","status":"failed"}}`},
	} {
		ask := func(id string) string {
			got := r.want(404, "", "bot", strings.Replace(c[1], "ID", id, 1), strings.Replace(c[2], "ID", id, 1))
			return strings.ReplaceAll(got.text, id, "ID")
		}
		if another, none := ask(c[0]), ask(zeros); another != none {
			t.Errorf("%s tells another's action from none: %s, %s", c[1], another, none)
		}
	}
	for _, path := range []string{"/v1/actions", "/v1/mandates", "/audit"} {
		r.want(200, "[]", "bot", "GET "+path, "")
		r.want(200, "rival", "rival", "GET "+path, "")
		r.want(403, "", "bot", "GET "+path+"?agent_id=rival", "")
	}
	r.want(403, "", "bot", claims, order+`,"agent_id":"rival"}`)
	for _, kind := range []string{"finding", "mandate", "control", "approval", "cosignature", "anchor", "erasure", "authorization"} {
		r.want(403, "", "bot", "POST /v1/receipts", `{"receipt":{"kind":"`+kind+`"}}`)
	}
	r.want(403, "", "operator", "POST /v1/receipts", `{"receipt":{"kind":"erasure","action_ref":"`+ref+`"}}`)
	if got := r.log.Current(ref); got.Revision != claim {
		t.Errorf("the other's action changed: %+v", got)
	}
}

func TestBadInputIsNeverPermission(t *testing.T) {
	r := newRig(t, Config{})
	for rest, cause := range map[string]string{
		`,"id":""}`: "$.id", `,"id":null}`: "$.id", `,"ID":"1"}`: "unknown member", `,"id":"1","\u0069d":"2"}`: "duplicate",
		`,"id":"\ud800"}`: "Unicode", `,"context":{"Task":"1"}}`: "$.context", `,"lease_ms":0}`: "lease", `,"lease_ms":9007199254740991}`: "lease",
		`,"wait_ms":-1}`: "wait_ms", `,"tagged":"yes"}`: "tagged", `,"args":{"a":[9007199254740993]}}`: "$.a[0]",
		`,"args":{"a":1,"a":1}}`: "duplicate", `} {}`: "not valid JSON", ``: "not valid JSON", `,"timestamp":"now"}`: "timestamp",
	} {
		r.want(400, cause, "bot", claims, order+rest)
	}
	r.want(413, "24 MiB", "bot", claims, "", func(r *http.Request) {
		r.Header.Set("Expect", "100-continue")
		r.ContentLength, r.Body = maxRequest+1, io.NopCloser(strings.NewReader(strings.Repeat(" ", maxRequest+1)))
	})
	r.want(405, "bad_method", "bot", "GET /v1/claims", "")
	for _, path := range []string{"//v1/claims", "/v1/claims/", "/v1/./claims", "/v1/claim"} {
		r.want(404, "no_route", "bot", "POST "+path, order+"}")
	}
	for _, query := range []string{"agent=bot", "scope=", "limit=0", "state=done", "since=01/02/2026", "id=1&id=2"} {
		r.want(400, "", "bot", "GET /v1/actions?"+query, "")
	}
	if n := r.log.Verified().Receipts; n != 1 {
		t.Errorf("bad input left %d receipts", n)
	}

	r.want(200, "PROCEED", "bot", claims, "\ufeff"+order+"\r\n}\r\n")
	r.want(409, "PENDING", "bot", claims, "\xff\xfe"+strings.Join(strings.Split(order+"}", ""), "\x00")+"\x00")
	r.want(409, "PENDING", "bot", claims, strings.Repeat(" ", 2*fair.Small)+order+"}", func(r *http.Request) { r.ContentLength = -1 })
}

func TestTokens(t *testing.T) {
	r := newRig(t, Config{})
	path := r.server.config.Tokens
	r.want(200, "", "", "GET /v1/key", "", func(q *http.Request) { q.SetBasicAuth("any", r.tokens["bot"]) })
	must(t, token.Revoke(path, "bot"))
	r.want(401, "revoked", "bot", "GET /v1/key", "")
	stored, err := os.ReadFile(path)
	if must(t, err); strings.Contains(string(stored), r.tokens["rival"]) {
		t.Error("a secret is stored")
	}
	must(t, os.WriteFile(path, []byte("\ufeff"+strings.ReplaceAll(string(stored), "\n", "\r\n\r\n")), 0o600))
	r.want(200, "", "rival", "GET /v1/key", "")
	must(t, os.WriteFile(path, append(stored, "{"...), 0o600))
	if got := r.want(500, "", "rival", "GET /v1/key", ""); strings.Contains(got.text, "tokens.jsonl") {
		t.Errorf("a stranger is told %s", got.text)
	}
}

func TestOpenIsForLocalAgentsAlone(t *testing.T) {
	r := newRig(t, Config{Open: true})
	const claim = order + `,"agent_id":"any"}`
	r.want(403, "origin", "", claims, claim, header("Origin", "https://page.example"))
	r.want(403, "origin", "", claims, claim, header("Origin", "null"))
	r.want(403, "host", "", claims, claim, func(r *http.Request) { r.Host = "page.example" })
	r.want(401, "", "", claims, claim, header("Authorization", "Bearer wrong"))
	action := "/v1/actions/" + r.want(200, "PROCEED", "", claims, claim, header("Origin", r.url)).get("action_ref")
	r.want(200, `"actor":"open"`, "", "GET "+action+"/receipts", "")
	r.want(401, "", "", "POST "+action+"/finding", "{}")
	r.want(401, "", "", "POST /v1/receipts", `{"receipt":{"kind":"control","control":"waive"}}`)
	r.want(401, "", "", "GET /v1/export", "")
}

func TestClaimsCannotUseUpTheRateForOutcomes(t *testing.T) {
	r := newRig(t, Config{Rate: 0.001})
	first := r.want(200, "PROCEED", "bot", claims, order+"}")
	r.want(429, "rate_limited", "bot", claims, order+"}")
	r.want(429, "detail", "bot", "POST /claim", "{}")
	r.want(200, "PROCEED", "rival", claims, order+"}")
	r.want(200, "failed", "bot", "POST /v1/claims/"+first.get("claim")+"/outcome", `{"status":"failed"}`)
}

func TestAnAgentMayAskOnlyAboutItself(t *testing.T) {
	r := newRig(t, Config{})
	ask := func(status int, want, who, question, argument string) {
		t.Helper()
		r.want(status, want, who, "POST "+api.QuestionRoute, `{"question":"`+question+`","now":"2026-05-23T00:00:00Z","argument":`+argument+`}`)
	}
	ask(200, `"size":1`, "auditor", "head", "{}")
	ask(403, api.Forbidden, "bot", "head", "{}")
	ask(200, `""`, "bot", "named", `{"agent_id":"bot","id":"7"}`)
	ask(403, api.Forbidden, "bot", "named", `{"agent_id":"rival","id":"7"}`)
	ask(403, api.Forbidden, "bot", "named", `{"agent_id":"","id":"7"}`)
	ask(422, "other_version", "auditor", "record", `"head"`)
	ask(422, "other_version", "auditor", "list", `{"query":{"colour":"red"},"limit":1}`)
	r.want(422, "other_version", "auditor", "GET /internal/state?layout=3&key=head", "")
}

func TestReconcileNow(t *testing.T) {
	r := newRig(t, Config{}, func(s *Server) { s.Reconciler = reconcile.New() })
	ref := r.want(200, "PROCEED", "bot", claims, order+"}").get("action_ref")
	r.want(200, `"next":"wait"`, "operator", "POST /v1/actions/"+ref+"/reconcile", "")
	r.want(404, "no_action", "operator", "POST /v1/actions/"+zeros+"/reconcile", "")
	newRig(t, Config{}).want(422, "no_provider", "operator", "POST /v1/actions/"+ref+"/reconcile", "")
}

func TestShutdownEndsWaitsAndLoops(t *testing.T) {
	var loopEnded bool
	r := newRig(t, Config{}, func(s *Server) {
		s.Go(func(ctx context.Context) { <-ctx.Done(); loopEnded = true })
	})
	r.log.Expect(logtest.Payment("order", "1"), chain.Proceed)
	r.server.stop()
	r.want(503, "unavailable", "bot", claims, order+`,"wait_ms":30000}`)
	if must(t, r.stop()); !loopEnded {
		t.Error("Serve returned before its loop")
	}
}

func TestHealthNeedsALogThatCanSign(t *testing.T) {
	newRig(t, Config{}).want(200, "ok", "", "GET /health", "")
	r := newRig(t, Config{}, func(s *Server) {
		log, err := chain.Create(t.Context(), t.TempDir(), nil)
		must(t, err)
		must(t, log.Close())
		s.Log = log
	})
	r.want(503, "cannot sign", "", "GET /health", "")
}
