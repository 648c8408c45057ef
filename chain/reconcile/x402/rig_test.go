package x402_test

import (
	"bytes"
	"context"
	"encoding/base64"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/chain/reconcile"
	"github.com/counterfoil/counterfoil/chain/reconcile/x402"
	"github.com/counterfoil/counterfoil/internal/provider/evm"
	"github.com/counterfoil/counterfoil/internal/test/evmtest"
	"github.com/counterfoil/counterfoil/internal/test/logtest"
	"github.com/counterfoil/counterfoil/receipt"
)

type object = map[string]any

const (
	payee  = "0x70997970C51812dc3A010C7d01b50e0d17dc79C8"
	secret = "s3cret-node-key"
	// outlast is longer than a lease and than a payment's life.
	outlast = 20 * time.Minute
)

var (
	key, _ = evm.ParseKey([]byte(evmtest.FundedKey))
	must   = logtest.Must
)

// A world is a chain with a token, a client that signs and a facilitator.
type world interface {
	fresh(*testing.T) (url string, token evm.Address)
	sign(demand object) (header [2]string)
	settle(payload json.RawMessage, offer object) object
	batch(payloads ...json.RawMessage)
	cancel(nonce string)
	mine(blocks int, after time.Duration)
	received() int
}

// A rig is a log, a seller and a node in one world.
type rig struct {
	world
	t          *testing.T
	log        *logtest.Log
	token      evm.Address
	version    int
	seller     string
	node       string
	signatures int

	mu sync.Mutex
	// conduct is the seller's: "" (honest), "lose reply", "hold" or "deny".
	conduct string
	edit    func(offer object)
	// fault, if it returns anything, gives the node's reply.
	fault func(rpcCall) string
	sent  []json.RawMessage
}

func newRig(t *testing.T, w world, version int) *rig {
	r := &rig{world: w, t: t, version: version, log: logtest.New(t)}
	upstream, token := w.fresh(t)
	r.log.Advance(time.Since(r.log.Now()))
	seller := httptest.NewServer(http.HandlerFunc(r.sell))
	node := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) { r.relay(w, req, upstream) }))
	t.Cleanup(func() { seller.Close(); node.Close() })
	r.token, r.seller, r.node = token, seller.URL, node.URL+"/"+secret
	return r
}

func (r *rig) set(change func()) { r.mu.Lock(); defer r.mu.Unlock(); change() }

func (r *rig) payments() []json.RawMessage { r.mu.Lock(); defer r.mu.Unlock(); return r.sent }

func encode(v any) string {
	data, _ := json.Marshal(v)
	return base64.StdEncoding.EncodeToString(data)
}

func decode(header string) json.RawMessage {
	data, _ := base64.StdEncoding.DecodeString(header)
	return data
}

func (r *rig) demand() object {
	offer := object{"scheme": "exact", "asset": r.token, "payTo": payee, "maxTimeoutSeconds": 600, "extra": object{"name": "Test", "version": "2"}}
	demand := object{"x402Version": r.version, "accepts": []object{offer}}
	if r.version == 1 {
		offer["network"], offer["maxAmountRequired"], offer["resource"] = "base-sepolia", "1000", r.seller
	} else {
		offer["network"], offer["amount"], demand["resource"] = "eip155:84532", "1000", object{"url": r.seller}
		demand["extensions"] = object{"payment-identifier": object{"info": object{"required": false}}}
	}
	if r.edit != nil {
		r.edit(offer)
	}
	return demand
}

func (r *rig) sell(w http.ResponseWriter, req *http.Request) {
	r.mu.Lock()
	defer r.mu.Unlock()
	in, out := "PAYMENT-SIGNATURE", "PAYMENT-RESPONSE"
	if r.version == 1 {
		in, out = "X-PAYMENT", "X-PAYMENT-RESPONSE"
	}
	order, _ := io.ReadAll(req.Body)
	demand, settlement := r.demand(), object{"success": false}
	if payload := decode(req.Header.Get(in)); len(payload) > 0 {
		if r.sent = append(r.sent, payload); r.conduct != "hold" {
			settlement = r.settle(payload, demand["accepts"].([]object)[0])
		}
		switch r.conduct {
		case "lose reply":
			panic(http.ErrAbortHandler)
		case "deny":
			settlement = object{"success": false, "errorReason": "settlement_pending"}
		}
		w.Header().Set(out, encode(settlement))
	}
	if settlement["success"] == true {
		_, _ = w.Write(append([]byte("your "), order...))
		return
	}
	if r.version == 2 {
		w.Header().Set("PAYMENT-REQUIRED", encode(demand))
		demand = object{}
	}
	w.WriteHeader(http.StatusPaymentRequired)
	_ = json.NewEncoder(w).Encode(demand)
}

// An rpcCall is a method and its first parameter.
type rpcCall struct {
	method, first      string
	Data               evm.Data
	FromBlock, ToBlock evm.Quantity
}

func readCall(req *http.Request) (call rpcCall, body []byte) {
	var sent struct {
		Method string
		Params [1]json.RawMessage
	}
	body, _ = io.ReadAll(req.Body)
	_ = json.Unmarshal(body, &sent)
	_, _ = json.Unmarshal(sent.Params[0], &call), json.Unmarshal(sent.Params[0], &call.first)
	call.method = sent.Method
	return call, body
}

func (r *rig) relay(w http.ResponseWriter, req *http.Request, upstream string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	call, body := readCall(req)
	if r.fault != nil {
		if reply := r.fault(call); reply != "" {
			_, _ = io.WriteString(w, reply)
			return
		}
	}
	if resp, err := http.Post(upstream, "application/json", bytes.NewReader(body)); err == nil {
		_, _ = io.Copy(w, resp.Body)
		_ = resp.Body.Close()
	}
}

func (r *rig) intent(scope string) chain.Intent {
	return chain.Intent{Agent: "bot", Type: "report.buy", Scope: scope, Tagged: true, Payment: &receipt.Payment{Provider: "x402",
		Amount: "1000", Currency: "eip155:84532/erc20:0x" + strings.ToUpper(r.token.String()[2:]), Payee: payee, Payer: key.Address().String()}}
}

func (r *rig) pay(ctx context.Context, a chain.Answer) (chain.Outcome, error) {
	payer := x402.Payer{Log: r.log.Log, Sign: func(_ context.Context, digest [32]byte, typedData []byte) ([]byte, error) {
		r.signatures++
		signature := key.Sign(digest)
		if o, ok := r.world.(*official); ok {
			var theirs evm.Data
			if o.call(&theirs, "signTypedData", json.RawMessage(typedData)); !bytes.Equal(theirs, signature) {
				r.t.Error("the typed data is not what the digest is of")
			}
		}
		return signature, nil
	}}
	req, err := http.NewRequest(http.MethodPost, r.seller, strings.NewReader("report"))
	must(r.t, err)
	return payer.Pay(ctx, a, req)
}

// buy pays a seller of some conduct.
func (r *rig) buy(conduct string) (chain.Answer, error) {
	r.set(func() { r.conduct = conduct })
	return r.log.Do(r.t.Context(), r.intent("a"), r.pay)
}

// record has the world's own client sign a payment for a new claim.
func (r *rig) record(scope string) (a chain.Answer, header [2]string, id string) {
	a, header = r.log.Expect(r.intent(scope), chain.Proceed), r.sign(r.demand())
	id, err := x402.Dispatch(r.t.Context(), r.log.Log, a.Claim, header[1], decode(encode(r.demand())))
	must(r.t, err)
	return a, header, id
}

// check reconciles an action, and demands a verdict and a status or a code.
func (r *rig) check(ref string, verdict receipt.Status, detail string) (result reconcile.Result) {
	r.t.Helper()
	provider, err := x402.Provider(r.node)
	must(r.t, err)
	must(r.t, reconcile.New(provider).Reconcile(r.t.Context(), r.log.Log, []string{ref}, func(got reconcile.Result) { result = got }))
	if result.Verdict != verdict || detail != result.ProviderStatus && detail != result.Code || strings.Contains(result.Reason, secret) {
		r.t.Fatalf("got %s (%s, %s: %s); want %s (%s)", result.Verdict, result.ProviderStatus, result.Code, result.Reason, verdict, detail)
	}
	return result
}

func (r *rig) expectTotals(signatures, received int) {
	r.t.Helper()
	if got := r.received(); r.signatures != signatures || got != received {
		r.t.Errorf("%d signatures paid %d; want %d and %d", r.signatures, got, signatures, received)
	}
}
