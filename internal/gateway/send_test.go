package gateway

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/internal/provider/rail"
	"github.com/counterfoil/counterfoil/internal/service/token"
	"github.com/counterfoil/counterfoil/internal/test/stripetest"
	"github.com/counterfoil/counterfoil/receipt"
)

func TestALostReplyIsLookedUp(t *testing.T) {
	r := newRig(t)
	for i, fault := range []stripetest.Fault{stripetest.ReplyLost, stripetest.Gateway504} {
		r.provider.Fail(fault)
		got := r.expect(chain.Proceed, intents, fmt.Sprint(charge, "&amount=", 100+i))
		same(t, "the receipts", r.kinds(got.ref), "authorization finding replay")
		same(t, "the object", got.ClientSecret != "" && got.ID == r.log.Current(got.ref).ProviderID, true)
	}
	same(t, "requests", r.posts.Load(), 2)
}

func TestALostRequestIsSentAgainUnderADispatch(t *testing.T) {
	r := newRig(t)
	var sent []string
	r.onPost(func(_ http.ResponseWriter, req *http.Request) bool {
		body, _ := io.ReadAll(req.Body)
		req.Body = io.NopCloser(bytes.NewReader(body))
		for a := range r.log.List(context.Background(), chain.Query{}) {
			if dispatched := a.Dispatch != nil && a.Dispatch.Expires.Equal(a.Expires); dispatched != (len(sent) > 0) {
				t.Errorf("send %d, with the dispatch %v", len(sent)+1, a.Dispatch)
			}
		}
		r.mu.Lock()
		defer r.mu.Unlock()
		sent = append(sent, req.Header.Get("Idempotency-Key")+" "+string(body))
		return false
	})
	r.provider.Fail(stripetest.Dropped, stripetest.Dropped)
	r.expect(chain.Proceed, intents, pay42)
	same(t, "the sends", len(sent) == 3 && sent[0] == sent[1] && sent[1] == sent[2], true)
	r.paid(1)
}

func TestARefusedResendSaysNothing(t *testing.T) {
	r := newRig(t)
	r.provider.Fail(stripetest.Slow, stripetest.RateLimited, stripetest.RateLimited, stripetest.RateLimited)
	open := r.expect(chain.Unknown, intents, pay42)
	// Only the reconciler learns of the success, so the window has not begun.
	r.log.Advance(3 * pastDay)
	r.expect(chain.Conflict, intents, pay42+"&description=again")
	r.log.Advance(3 * pastDay)
	same(t, "the late retry", r.expect(chain.Skip, intents, pay42).ref, open.ref)
	r.paid(1)
	r.log.Advance(pastDay)
	r.expect(chain.Proceed, intents, pay42)
}

func TestOnlyAFindingFreesAnUnknownAction(t *testing.T) {
	r := newRig(t)
	r.expect(chain.Proceed, intents, charge+"&amount=1")
	r.provider.Fail(stripetest.Stored500Paid, stripetest.Stored500)
	r.expect(chain.Unknown, intents, pay42+order7)
	r.expect(chain.Unknown, intents, pay42, "Counterfoil-Id: 8")
	r.log.Advance(time.Hour)
	r.expect(chain.Unknown, intents, pay42+order7)
	same(t, "requests", r.posts.Load(), 3)
	r.log.Advance(pastDay)
	r.expect(chain.Skip, intents, pay42+order7)
	r.expect(chain.Proceed, intents, pay42, "Counterfoil-Id: 8")
	r.paid(3)
}

func TestARouteWithoutKeysIsNeverSentAgain(t *testing.T) {
	r := newRig(t, func(c *Config) { c.Rail = keyless{c.Rail} })
	r.provider.Fail(stripetest.Dropped)
	r.expect(chain.Unknown, intents, pay42)
	same(t, "requests", r.posts.Load(), 1)
}

type keyless struct{ Rail }

func (k keyless) Read(ctx context.Context, r *http.Request, body []byte) (*Call, *rail.Reply, error) {
	call, reply, err := k.Rail.Read(ctx, r, body)
	call.KeyLife = 0
	return call, reply, err
}

func TestAnAgentThatHangsUpHasNotHeard(t *testing.T) {
	r := newRig(t)
	ctx, hangUp := context.WithCancel(context.Background())
	release := r.stall(func() { r.call(ctx, http.MethodPost, r.url+intents, pay42) })
	hangUp()
	time.Sleep(200 * time.Millisecond) // for the gateway to notice
	go func() { time.Sleep(200 * time.Millisecond); release() }()
	r.stop()
	for a := range r.log.List(context.Background(), chain.Query{}) {
		same(t, "after a clean shutdown", a.State, receipt.Succeeded)
	}
	r.url, _ = r.start(r.log.Log)
	r.log.Advance(pastDay)
	r.expect(chain.Skip, intents, pay42)
	r.paid(1)
}

func TestARetryTakesOverFromAStalledGateway(t *testing.T) {
	r := newRig(t)
	other, _ := r.start(r.log.Log)
	var late reply
	release := r.stall(func() { late = r.call(context.Background(), http.MethodPost, other+intents, pay42+order7) })
	r.log.Advance(takeOverAfter)

	// Other bytes must not go under the same key.
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	r.call(ctx, http.MethodPost, r.url+intents, pay42+order7+"&description=again")
	same(t, "requests", r.posts.Load(), 1)

	got := r.expect(chain.Skip, intents, pay42+order7)
	release()
	same(t, "the stalled gateway's reply", late.ID, got.ID)
	same(t, "the state", r.log.Current(got.ref).State, receipt.Succeeded)
	r.paid(1)
}

func TestAReplayOutlastsTheProvider(t *testing.T) {
	r := newRig(t)
	first := r.expect(chain.Proceed, intents, pay42)
	down := func(w http.ResponseWriter, _ *http.Request) bool { w.WriteHeader(http.StatusBadGateway); return true }
	r.meddle.Store(&down)
	again := r.expect(chain.Skip, intents, pay42)
	same(t, "the stored reply", again.ID+again.ClientSecret, first.ID)
}

func TestNoSecretIsKeptOrShown(t *testing.T) {
	r := newRig(t)
	const card = "4000056655665556"
	first := r.expect(chain.Proceed, intents, "amount=1&currency=usd&confirm=true&payment_method_data[type]=card&payment_method_data[card][number]="+card)
	r.onPost(func(w http.ResponseWriter, req *http.Request) bool {
		if strings.Contains(fmt.Sprint(req.Header), r.secret) {
			t.Error("the provider was sent the agent's token")
		}
		w.Header().Set("Echo", req.Header.Get("Authorization"))
		w.WriteHeader(http.StatusInternalServerError)
		_, _ = fmt.Fprintf(w, `{"error":{"message":%q}}`, req.Header.Get("Authorization"))
		return true
	})
	kept := r.expect(chain.Unknown, intents, pay42).body
	r.stop()
	for a := range r.log.List(context.Background(), chain.Query{}) {
		history, err := r.log.Receipts(context.Background(), a.Ref)
		must(t, err)
		for _, receipt := range history {
			line, _ := receipt.MarshalJSON()
			kept += string(line)
			for _, digest := range []string{a.Intent.ArgsDigest, receipt.ResultDigest, receipt.ReasonDigest} {
				body, err := r.log.Body(context.Background(), a.Ref, digest)
				must(t, err)
				kept += string(body)
			}
		}
	}
	same(t, "the result is among what was read", strings.Contains(kept, `"client_secret":null`), true)
	for _, secret := range []string{stripetest.Key, r.secret, card, first.ClientSecret} {
		same(t, secret, strings.Contains(kept+r.lines.String(), secret), false)
	}
}

func TestWhatIsNotUnderstoodIsNotSent(t *testing.T) {
	r := newRig(t)
	for _, c := range []struct {
		code             int
		path, form, with string
	}{
		{403, "/v1/topups", "amount=1&currency=usd", ""},
		{400, intents, pay42 + "&amount=1", ""},
		{400, intents + "?amount=1", pay42, ""},
		{400, "/v1/customers/../refunds", "charge=ch_1", ""},
		{400, intents, pay42, "Content-Encoding: gzip"},
		{400, intents, pay42, "X-HTTP-Method-Override: GET"},
		{400, intents, pay42, "Counterfoil-Task: " + strings.Repeat("x", 5000)},
		{404, refunds, "charge=ch_404", ""},
		{401, intents, pay42, "Authorization: Bearer " + stripetest.Key},
		{401, intents, pay42, "Authorization: "},
		{403, intents, pay42, "Authorization: Bearer " + r.token("audit", token.Auditor)},
		{403, intents, pay42, "Counterfoil-Mandate: none"},
	} {
		got := r.call(context.Background(), http.MethodPost, r.url+c.path, c.form, cmp.Or(c.with, "Accept: */*"))
		if got.code != c.code || got.status != chain.Denied || got.Error.Type == "" {
			t.Errorf("%s with %.40q: got %d %s: %s", c.path, c.with, got.code, got.status, got.body)
		}
	}
	same(t, "requests", r.posts.Load(), 0)
}

func TestReadsPassAndMetricsCount(t *testing.T) {
	r := newRig(t)
	paid := r.expect(chain.Proceed, intents, pay42)
	read := r.call(context.Background(), http.MethodGet, r.url+intents+"/"+paid.ID, "")
	same(t, "the read", read.ID+string(read.status), paid.ID)
	same(t, "the service's own routes", r.call(context.Background(), http.MethodGet, r.url+"/v1/actions", "").code, 404)
	same(t, "health", r.call(context.Background(), http.MethodGet, r.url+"/health", "").code, 200)
	metrics := r.call(context.Background(), http.MethodGet, r.url+"/metrics", "", "Authorization: Bearer "+r.token("audit", token.Auditor))
	same(t, "the count", strings.Contains(metrics.body, `counterfoil_claims_total{answer="PROCEED"} 1`), true)
}
