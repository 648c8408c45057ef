package mcp

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"golang.org/x/sync/errgroup"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/internal/engine"
	"github.com/counterfoil/counterfoil/internal/format/jsonval"
	"github.com/counterfoil/counterfoil/internal/mcp/toolrule"
	"github.com/counterfoil/counterfoil/internal/test/logtest"
	"github.com/counterfoil/counterfoil/receipt"
)

// A stripeDesk is a proxy under the built-in rules, before a stand-in for Stripe's MCP
// server. There each pi_N is a payment of 10,000 with the charge ch_N.
type stripeDesk struct {
	t       *testing.T
	log     *logtest.Log
	session *sdk.ClientSession

	delay  time.Duration // of a write
	writes atomic.Int32
	blind  atomic.Bool  // reads fail
	next   atomic.Value // the text of the next write's reply; "!" before it makes it an error
}

func newStripeDesk(t *testing.T, log *logtest.Log, window time.Duration) *stripeDesk {
	d := &stripeDesk{t: t, log: log}
	server := sdk.NewServer(&sdk.Implementation{Name: "stripe"}, nil)
	for _, name := range []string{"stripe_api_read", "stripe_api_write", "create_refund", "send_money", "transfer_money", "order"} {
		schema := map[bool]string{true: orderSchema, false: `{"type":"object"}`}[name == "order"]
		server.AddTool(&sdk.Tool{Name: name, InputSchema: json.RawMessage(schema)}, func(_ context.Context, req *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
			text, failed := strings.CutPrefix(d.answer(name, jsonval.AsObject(req.Params.Arguments)), "!")
			return &sdk.CallToolResult{IsError: failed, Content: []sdk.Content{&sdk.TextContent{Text: text}}}, nil
		})
	}
	opts := options(t, log, "")
	var err error
	opts.Rules, err = toolrule.Load("stripe")
	logtest.Must(t, err)
	opts.Base.RepeatAfter, opts.Base.Wait = window, time.Minute
	handler := sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return server }, &sdk.StreamableHTTPOptions{Stateless: true})
	d.session = connectWith(t, dial(t, handler.ServeHTTP), opts, nil)
	return d
}

func (d *stripeDesk) answer(tool string, args object) string {
	if tool != "stripe_api_read" {
		n := d.writes.Add(1)
		time.Sleep(d.delay)
		text, _ := d.next.Swap("").(string)
		return cmp.Or(text, fmt.Sprintf(`{"id":"re_%d","object":"refund","status":"succeeded"}`, n))
	}
	_, n, _ := strings.Cut(args.Child("parameters").Text("id"), "_")
	currency := map[bool]string{true: "isk", false: "usd"}[n == "isk"]
	switch operation := args.Text("stripe_api_operation_id"); {
	case d.blind.Load():
	case operation == "GetPaymentIntentsIntent":
		return fmt.Sprintf(`{"id":"pi_%s","latest_charge":{"id":"ch_%[1]s","amount_refunded":%d},"amount":10000,"amount_received":10000,"currency":%q}`, n, d.writes.Load(), currency)
	case operation == "GetChargesCharge":
		return fmt.Sprintf(`{"id":"ch_%s","payment_intent":"pi_%[1]s","amount_captured":10000,"currency":%q}`, n, currency)
	}
	return "!not allowed"
}

// call takes an operation's id in place of a tool's name, and then args begins with its parameters.
func (d *stripeDesk) call(writes int32, tool, args string, want ...string) {
	d.t.Helper()
	if strings.HasPrefix(tool, "Post") {
		tool, args = "stripe_api_write", fmt.Sprintf(`{"stripe_api_operation_id":%q,"parameters":%s}`, tool, args)
	}
	before := d.writes.Load()
	use(d.t, d.session, tool, args, want...)
	if got := d.writes.Load() - before; got != writes {
		d.t.Fatalf("%s %s made %d writes", tool, args, got)
	}
}

func (d *stripeDesk) runs(tool, args string, want ...string) {
	d.t.Helper()
	d.call(1, tool, args, want...)
}

func (d *stripeDesk) stopped(tool, args string, want ...string) {
	d.t.Helper()
	d.call(0, tool, args, want...)
}

func TestOneRefundInAnySpelling(t *testing.T) {
	for _, blind := range [][2]bool{{false, false}, {true, true}, {true, false}, {false, true}} {
		d := newStripeDesk(t, logtest.New(t), 0)
		d.blind.Store(blind[0])
		d.next.Store(`{"id":"re_1","object":"refund","charge":"ch_1","payment_intent":"pi_1"}`)
		d.runs("PostRefunds", `{"payment_intent":"pi_1","amount":4200}`)
		d.runs("create_refund", `{"payment_intent":"pi_2"}`)
		d.blind.Store(blind[1])
		for _, call := range [][2]string{
			{"PostRefunds", `{"payment_intent":"pi_1","amount":4200,"reason":"duplicate"}`},
			{"PostRefunds", `{"payment_intent":"pi_1","amount":"4200","currency":"usd","metadata":{"why":"late"}},"livemode":true`},
			{"PostRefunds", `{"charge":"ch_1","amount":4200.0},"human_confirmation":{"approval_token":"t"}`},
			{"PostChargesChargeRefunds", `{"id":"ch_1","amount":4200}`},
			{"PostChargesChargeRefund", `{"charge":"ch_1","amount":4200}`},
			{"create_refund", `{"payment_intent":"pi_1","amount":4200}`},
			{"create_refund", `{"charge":"ch_1","amount":4200}`},
		} {
			d.stopped(call[0], call[1], "replay", "re_1", "!"+toolrule.RepeatArgument)
		}
		d.stopped("PostRefunds", `{"payment_intent":"pi_2"}`, "replay") // though less is left of it
		d.stopped("PostRefunds", `{"charge":"ch_2"}`, map[bool]string{false: "replay", true: "CONFLICT"}[blind[1]])
		d.runs("PostRefunds", `{"payment_intent":"pi_1","amount":100}`)
		d.runs("PostRefunds", `{"charge":"ch_3","amount":4200}`)
	}
}

func TestAnUnknownRefundPausesItsPayment(t *testing.T) {
	for _, blind := range []bool{false, true} {
		for _, reply := range []string{"!timeout", `"Failed to create refund"`, `{"error":{"type":"api_error"}}`,
			`!timeout on {"human_confirmation":null}`, `{"data":{"id":"re_1"},"approval_token":"used"}`,
			`!{"error":{"type":"invalid_request_error","code":"approval_required","approval_request_id":"a"}}`} {
			d := newStripeDesk(t, logtest.New(t), 0)
			d.blind.Store(blind)
			d.next.Store(reply)
			d.runs("create_refund", `{"payment_intent":"pi_1","amount":4200}`, "UNKNOWN")
			d.stopped("create_refund", `{"payment_intent":"pi_1","amount":4500}`, "DENIED", "may have taken effect")
			d.stopped("PostRefunds", `{"charge":"ch_1","amount":4500}`, "DENIED", "may have taken effect")
			d.runs("create_refund", `{"payment_intent":"pi_2","amount":4500}`)
		}
	}
}

func TestStripeDrawsOnBudgets(t *testing.T) {
	d := newStripeDesk(t, logtest.New(t), 0)
	_, err := d.log.Issue(t.Context(), receipt.Mandate{ID: "m", Agent: "bot", Currency: "USD", Budget: "6000"}, nil)
	logtest.Must(t, err)
	d.runs("create_refund", `{"payment_intent":"pi_1","amount":4200}`)
	for _, call := range [][2]string{
		{"create_refund", `{"payment_intent":"pi_2","amount":4200}`},
		{"create_refund", `{"payment_intent":"pi_2"}`},
		{"create_refund", `{"payment_intent":"pi_isk","amount":100}`},
		{"PostTransfers", `{"amount":4200,"currency":"usd","destination":"acct_1"}`},
		{"PostTopups", `{"amount":4200,"currency":"usd"}`},
		{"PostSubscriptions", `{"customer":"cus_1"}`},
		{"send_money", `{"amount":{"value":4200,"currency":"usd"},"to":{"recipient":"acct_1"}}`},
		{"transfer_money", `{"dollars":1}`},
	} {
		d.stopped(call[0], call[1], "DENIED", "mandate m")
	}
	d.next.Store(`{"id":"pi_9","object":"payment_intent"}`)
	d.runs("PostPaymentIntents", `{"amount":1000,"currency":"usd"}`)
	d.runs("PostPaymentIntentsIntentCapture", `{"id":"pi_9","amount_to_capture":1000}`) // it has drawn already
	d.runs("PostCustomers", `{"name":"Ann"}`)
	d.blind.Store(true)
	d.stopped("create_refund", `{"payment_intent":"pi_2","amount":1}`, "DENIED", "currency")
	d.runs("PostRefunds", `{"payment_intent":"pi_2","amount":800,"currency":"usd"}`)

	d = newStripeDesk(t, logtest.New(t), 0)
	d.runs("create_refund", `{"payment_intent":"pi_isk","amount":500000}`)
	contains(t, string(jsonval.Encode(only(t, d.log))), `"amount":"5000","currency":"ISK"`, `"provider_id":"re_1"`)
}

func TestStripesRefusalsLetTheCorrectionRun(t *testing.T) {
	d := newStripeDesk(t, logtest.New(t), 0)
	const refund = `{"payment_intent":"pi_1","amount":4200}`
	d.next.Store(`!{"error":{"type":"invalid_request_error","code":"amount_too_large"}}`)
	d.runs("PostRefunds", `{"payment_intent":"pi_1","amount":42000}`, "!UNKNOWN")
	d.next.Store(`{"message":"A person must confirm this.","approval_token":"t1"}`)
	d.runs("PostRefunds", refund, "t1")
	d.runs("PostRefunds", refund+`,"human_confirmation":{"approval_token":"t1"}`)
	d.stopped("PostRefunds", refund+`,"human_confirmation":{"approval_token":"t2"}`, "replay")

	d.next.Store(`!timeout after approval_token t3 was used`)
	d.runs("send_money", `{"amount":5,"currency":"usd","to":"acct_1","human_confirmation":{"approval_token":"t3"}}`, "UNKNOWN")
	d.stopped("send_money", `{"amount":5,"currency":"usd","to":"acct_1","human_confirmation":{"approval_token":"t4"}}`, "UNKNOWN")
	d.stopped("send_money", `{"amount":6,"currency":"usd","to":"acct_1"}`, "DENIED")
}

func TestTheSameMoneyInOtherWords(t *testing.T) {
	for tool, args := range map[string]string{
		"PostTransfers":  `{"amount":700,"currency":"usd","destination":"acct_1","description":"A"}`,
		"send_money":     `{"amount":700,"currency":"usd","recipient":"acct_1","memo":"A"}`,
		"transfer_money": `{"amount":700,"currency":"usd","beneficiary":"acct_1","description":"A"}`,
	} {
		d := newStripeDesk(t, logtest.New(t), 0)
		d.runs(tool, args)
		d.stopped(tool, strings.Replace(args, "700", `"700"`, 1), "replay")
		d.stopped(tool, strings.Replace(args, `"A"`, `"B"`, 1), "CONFLICT")
		d.runs(tool, strings.Replace(args, "acct_1", "acct_2", 1))
		d.runs(tool, strings.Replace(args, "700", "800", 1))
		d.log.Advance(25 * time.Hour)
		d.stopped(tool, args, "replay")
		d.runs(tool, strings.Replace(args, `"A"`, `"B"`, 1))
	}
}

func TestProxiesThatRaceInOtherWordsPayOnce(t *testing.T) {
	log := logtest.New(t)
	var desks []*stripeDesk
	for range 3 {
		d := newStripeDesk(t, log, 0)
		d.delay = 50 * time.Millisecond // so that the others wait, having seen no success
		desks = append(desks, d)
	}
	const rounds = 3
	for round := range rounds {
		var racing sync.WaitGroup
		for i, d := range desks {
			racing.Go(func() {
				_, _ = d.session.CallTool(t.Context(), &sdk.CallToolParams{Name: "send_money",
					Arguments: map[string]any{"amount": 5, "currency": "usd", "to": fmt.Sprint("acct_", round), "memo": i}})
			})
		}
		racing.Wait()
	}
	var writes int32
	for _, d := range desks {
		writes += d.writes.Load()
	}
	if writes != rounds {
		t.Fatalf("%d payments in %d rounds", writes, rounds)
	}
}

func TestAHarmlessWriteCanBeRepeated(t *testing.T) {
	d := newStripeDesk(t, logtest.New(t), 0)
	d.runs("PostProductsId", `{"id":"prod_1","active":true}`)
	citing := fmt.Sprintf(`,"counterfoil_repeat":%q`, only(t, d.log).Ref)
	d.runs("PostProductsId", `{"id":"prod_1","active":false}`)
	d.stopped("PostProductsId", `{"id":"prod_1","active":true}`, "did not run now", toolrule.RepeatArgument)
	d.runs("PostProductsId", `{"id":"prod_1","active":true}`+citing)
	d.runs("PostPayoutsPayoutReverse", `{"id":"po_1"}`)
	d.stopped("PostPayoutsPayoutReverse", `{"id":"po_1"}`, "replay", "!"+toolrule.RepeatArgument)
}

// released returns a log that v0.1.0 wrote: see record.sh beside it.
func released(t *testing.T) *logtest.Log {
	backup, err := os.Open("testdata/v0.1.0/log.backup")
	logtest.Must(t, err)
	defer func() { _ = backup.Close() }()
	log := logtest.New(t)
	log.Dir = filepath.Join(t.TempDir(), "restored")
	_, err = engine.Restore(t.Context(), log.Dir, engine.Options{}, engine.Restoration{Backup: backup})
	logtest.Must(t, err)
	log.Restart()
	log.Advance(only(t, log).Created.Add(time.Hour).Sub(log.Now()))
	return log
}

func TestARetryFindsWhatTheReleaseStored(t *testing.T) {
	calls, err := os.ReadFile("testdata/v0.1.0/calls.jsonl")
	logtest.Must(t, err)
	d := newStripeDesk(t, released(t), 0)
	retry := func() {
		t.Helper()
		for line := range strings.Lines(string(calls)) {
			call := jsonval.AsObject([]byte(line))
			d.stopped(call.Text("name"), string(call.Get("arguments")), map[bool]string{false: "by v0.1.0", true: "UNKNOWN"}[strings.Contains(line, "timeout")])
		}
	}
	retry()
	for _, call := range [][3]string{
		{"order", `{"n":2}`, "by v0.1.0"},
		{"order", `{"n":3,"note":null}`, "by v0.1.0"},
		{"order", `{"n":4,"note":"timeout"}`, "UNKNOWN"},
		{"PostRefunds", `{"charge":"ch_1","amount":100}`, "by v0.1.0"},
		{"PostRefunds", `{"payment_intent":"pi_2"}`, "by v0.1.0"},
		{"create_refund", `{"payment_intent":"pi_3","amount":300}`, "UNKNOWN"},
		{"create_refund", `{"payment_intent":"pi_3","amount":350}`, "DENIED"},
		{"create_refund", `{"payment_intent":"pi_4","amount":400}`, "by v0.1.0"},
		{"PostRefunds", `{"payment_intent":"pi_5","amount":500},"human_confirmation":{"approval_token":"new"}`, "by v0.1.0"},
		{"create_refund", `{"payment_intent":"pi_6","amount":650}`, "DENIED"},
		{"PostTransfers", `{"amount":700,"currency":"usd","destination":"acct_7","description":"again"}`, "CONFLICT"},
		{"PostCustomers", `{"name":"Ann"}`, "by v0.1.0"},
		{"send_money", `{"amount":900,"currency":"usd","recipient":"acct_9","memo":"the rent"}`, "CONFLICT"},
	} {
		d.stopped(call[0], call[1], call[2])
	}
	d.runs("order", `{"n":5}`)
	d.runs("create_refund", `{"payment_intent":"pi_1","amount":101}`)

	// However far back they lie, and whether or not Stripe can be read.
	var filling errgroup.Group
	filling.SetLimit(64)
	for i := range 2100 {
		filling.Go(func() error {
			_, err := d.log.Claim(t.Context(), chain.Intent{Agent: "bot", Type: "other", Scope: strconv.Itoa(i)})
			return err
		})
	}
	logtest.Must(t, filling.Wait())
	d.log.Advance(48 * time.Hour)
	d = newStripeDesk(t, d.log, 0)
	d.blind.Store(true)
	retry()
}

func TestAWindowRepeatsWhatTheReleaseStoredAsAPayment(t *testing.T) {
	d := newStripeDesk(t, released(t), 24*time.Hour)
	const refund = `{"payment_intent":"pi_1","amount":100}`
	d.stopped("create_refund", refund, "by v0.1.0")
	d.log.Advance(24 * time.Hour)
	d.runs("create_refund", refund)
	d.stopped("create_refund", refund, "replay", "re_1")
	d.stopped("create_refund", `{"payment_intent":"pi_3","amount":"300"}`, "UNKNOWN")
	for a := range d.log.List(t.Context(), chain.Query{ProviderID: "re_1"}) {
		if a.Amount() == "100" {
			return
		}
	}
	t.Fatal("the second refund is no payment")
}
