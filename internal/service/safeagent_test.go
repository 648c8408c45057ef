package service

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"
)

func TestSafeAgentRoutes(t *testing.T) {
	r := newRig(t, Config{Open: true})
	const tuple, named = `{"agent_id":"a","action_type":"t","scope":"s","extra":1}`, `{"request_id":"r/1","action":"send"}`
	id := r.want(200, "PROCEED", "", "POST /claim/test", tuple).get("request_id")
	r.want(200, "PROCEED", "", "POST /claim", named)
	for _, state := range []string{"PENDING", "UNKNOWN"} {
		// The contract allows these replies no status, on which the published example would pay.
		r.want(409, state, "", "POST /claim/test", tuple)
		r.want(409, state, "", "POST /claim", tuple)
		r.want(200, `"status":"PENDING"`, "", "POST /claim", named)
		r.log.Advance(time.Hour)
	}
	r.want(200, `"stale_pending":2,"swept":0`, "", "POST /sweep", "")
	r.want(409, "CONFLICT", "", "POST /claim", `{"request_id":"r/1","action":"other"}`)
	r.want(422, "request_id", "", "POST /claim", `{"request_id":"","action":"send"}`)
	r.want(404, "not found", "", "POST /settle/none", "")
	r.want(200, `"committed"`, "", "POST /settle/"+id, "")
	r.want(200, `"already_committed"`, "", "POST /settle/"+id, `{"result":1}`)
	r.want(200, `"existing":null`, "", "POST /claim/test", tuple)
	r.want(200, `"committed"`, "", "POST /settle/r%2F1", `{"result":{"ok":true}}`)
	r.want(200, `"existing":{"ok":true}`, "", "POST /claim", named)
	r.want(200, id, "", "GET /audit?status=COMMITTED&offset=1&limit=1", "")
	r.want(200, `"total":2`, "", fmt.Sprint("GET /audit?to_ts=", r.log.Current(id).Created.Unix()), "")
	r.want(200, `"total":0`, "", "GET /audit?status=PENDING", "")
}

func TestSafeAgentSettlementToken(t *testing.T) {
	r := newRig(t, Config{Open: true})
	claim := func(id string) string {
		return r.want(200, "PROCEED", "", "POST /claim", `{"request_id":"`+id+`","action":"send"}`).get("settlement_token")
	}
	const name = "X-SafeAgent-Settlement-Token"
	own, other := claim("a"), claim("b")
	for _, wrong := range []string{other, strings.Repeat("0", 64), "token"} {
		r.want(403, "settlement token", "", "POST /settle/a", "", header(name, wrong))
	}
	r.want(200, `"status":"PENDING"`, "", "POST /claim", `{"request_id":"a","action":"send"}`)
	r.want(200, `"committed"`, "", "POST /settle/a", "", header(name, own))
	r.want(200, `"status":"SKIP"`, "", "POST /claim", `{"request_id":"a","action":"send"}`)
}

func TestSafeAgentFixture(t *testing.T) {
	vectors := os.Getenv("COUNTERFOIL_VECTORS")
	if vectors == "" {
		t.Skip("COUNTERFOIL_VECTORS is not set")
	}
	data, err := os.ReadFile(filepath.Join(vectors, "safeagent", "docs", "conformance", "exactly-once-v1.json"))
	must(t, err)
	var fixture struct {
		Vectors map[string]struct {
			ID       string          `json:"request_id"`
			Preimage json.RawMessage `json:"action_ref_preimage"`
			Status   string
			Result   json.RawMessage
			Cached   map[string]any `json:"cached_result"`
		}
	}
	must(t, json.Unmarshal(data, &fixture))
	pending, committed, skip := fixture.Vectors["1_pending"], fixture.Vectors["2_committed"], fixture.Vectors["3_skip"]
	for route, claim := range map[string]string{
		"POST /claim/test": string(pending.Preimage), "POST /claim": `{"request_id":"` + pending.ID + `","action":"payment.send"}`,
	} {
		r := newRig(t, Config{Open: true})
		r.want(200, `"request_id":"`+pending.ID+`","status":"PROCEED"`, "", route, claim)
		r.want(200, `"status":"`+pending.Status+`"`, "", "GET /audit", "")
		r.want(200, `"committed"`, "", "POST /settle/"+committed.ID, `{"result":`+string(committed.Result)+"}")
		r.want(200, `"status":"`+committed.Status+`"`, "", "GET /audit", "")
		r.log.Advance(5 * time.Second)
		got := r.want(200, `"request_id":"`+skip.ID+`","status":"`+skip.Status+`"`, "", route, claim)
		if !reflect.DeepEqual(got.members["existing"], any(skip.Cached)) {
			t.Errorf("%s replayed %s", route, got.text)
		}
		r.log.Verified()
	}
}
