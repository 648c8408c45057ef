package service

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/internal/test/logtest"
	"github.com/counterfoil/counterfoil/receipt"
)

// A log in this process and one behind a URL treat values alike.
func TestValuesAreNeitherLostNorGuessedAt(t *testing.T) {
	r := newRig(t, Config{Open: true})
	for scope, log := range map[string]*chain.Log{"local": r.log.Log, "remote": r.open("")} {
		in := logtest.Payment(scope, "100")
		for want, args := range map[string]any{
			"no exported field": struct{ to string }{"ann"},
			"at $.eth":          json.RawMessage(`{"eth":1.000000000000000001}`),
			"broken Unicode":    []string{"\xff"},
		} {
			in.Args = args
			if answer, err := log.Claim(t.Context(), in); answer.Status != "" || !strings.Contains(fmt.Sprint(err), want) {
				t.Errorf("%s: got %q, %v; want %q", scope, answer.Status, err, want)
			}
		}
		in.Args = map[string]any{"memo": json.RawMessage(`"\ufffd"`)}
		answer, err := log.Claim(t.Context(), in)
		must(t, err)
		for want, o := range map[string]chain.Outcome{
			"provider_id": {ProviderID: "\xff"}, "time": {Confirmed: receipt.Confirmed{Time: time.Unix(1<<40, 0)}},
		} {
			o.Status = receipt.Succeeded
			if _, err := log.Settle(t.Context(), answer.Claim, o); !strings.Contains(fmt.Sprint(err), want) {
				t.Errorf("%s: got %v, which does not name %s", scope, err, want)
			}
		}
		_, err = log.Settle(t.Context(), answer.Claim, chain.Outcome{Status: receipt.Succeeded, Result: []byte("7\x00")})
		must(t, err)
		answer, _ = log.Claim(t.Context(), in)
		if shown, _ := json.Marshal(answer); !strings.Contains(string(shown), `"result_base64":"NwA="`) || strings.Contains(string(shown), `"result":`) {
			t.Errorf("%s: the replay is %s", scope, shown)
		}
	}
	r.want(400, "at $.n", "", "POST /v1/claims", `{"agent_id":"a","action_type":"t","scope":"s","args":{"n":9007199254740993.0}}`)
}
