package gateway

import (
	"bytes"
	"context"
	"crypto/ed25519"
	"encoding/hex"
	"fmt"
	"io"
	"net/http"
	"path/filepath"
	"testing"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/internal/engine"
	"github.com/counterfoil/counterfoil/internal/test/logtest"
	"github.com/counterfoil/counterfoil/internal/test/stripetest"
	"github.com/counterfoil/counterfoil/keys"
	"github.com/counterfoil/counterfoil/receipt"
)

func TestATrialStopsNothingAndForgetsNothing(t *testing.T) {
	r, ctx := newRig(t), context.Background()
	trial := logtest.New(t, func(o *chain.Options) { o.Watch, o.Clock = true, r.log.Now })
	r.url, _ = r.start(trial.Log, func(c *Config) { c.Trial = true })
	sent := make(chan string, 16)
	r.onPost(func(_ http.ResponseWriter, req *http.Request) bool {
		body, _ := io.ReadAll(req.Body)
		req.Body = io.NopCloser(bytes.NewReader(body))
		sent <- req.Header.Get("Idempotency-Key") + " " + string(body)
		return false
	})
	first := r.expect(chain.Proceed, intents, pay42+order7, ownKey)
	same(t, "what was sent", <-sent, "order-7 "+pay42+order7)
	same(t, "a retry is paid", r.expect(chain.Proceed, intents, pay42+order7).ID != first.ID, true)
	anonymous := r.expect(chain.Proceed, intents, charge+"&amount=100")
	r.expect(chain.Proceed, intents, charge+"&amount=100&description=again")
	same(t, "an unlisted write", r.call(ctx, http.MethodPost, r.url+"/v1/topups", "amount=1").code, 200)
	r.provider.Fail(stripetest.ReplyLost)
	same(t, "a lost reply", r.call(ctx, http.MethodPost, r.url+intents, "amount=1&currency=usd&customer=cus_2").code, 0)
	same(t, "requests", r.posts.Load(), 6)
	stopped, err := (*engine.Log)(trial.Log).Stopped(ctx)
	must(t, err)
	same(t, "what would have been stopped", fmt.Sprint(stopped), "[{SKIP already_succeeded 2 USD 4300 skipped}]")

	place := filepath.Join(t.TempDir(), "log")
	_, err = engine.Adopt(ctx, place, engine.Options{Clock: r.log.Now}, (*engine.Log)(trial.Log))
	must(t, err)
	same(t, "on the sealed log", r.call(ctx, http.MethodPost, r.url+intents, pay42+order7).code, 503)
	r.url, _ = r.start(r.opener(place, chain.Options{Clock: r.log.Now})())
	same(t, "after the switch", r.expect(chain.Skip, intents, pay42+order7).ID, first.ID)
	same(t, "with no id", r.expect(chain.Skip, intents, charge+"&amount=100").ID, anonymous.ID)
	r.expect(chain.Unknown, intents, "amount=1&currency=usd&customer=cus_2")
	r.log.Advance(pastDay)
	r.expect(chain.Proceed, intents, charge+"&amount=100&description=next+month")
}

func TestAGatewaySignsForItsAgent(t *testing.T) {
	r := newRig(t)
	key, err := keys.Generate()
	must(t, err)
	public := hex.EncodeToString(key.Public().(ed25519.PublicKey))
	_, err = r.log.Append(context.Background(), receipt.Receipt{Kind: receipt.KindControl, Control: "trust", Role: "agent", Target: public, Agent: "bot"})
	must(t, err)
	r.expect(chain.Denied, intents, pay42)
	r.url, _ = r.start(r.opener(r.log.Dir, chain.Options{AgentKey: key, Clock: r.log.Now})())
	r.provider.Fail(stripetest.Dropped)
	same(t, "the outcome's key", r.log.Current(r.expect(chain.Proceed, intents, pay42).ref).OutcomeKey, public)
	r.expect(chain.Skip, intents, pay42)
	r.paid(1)
}
