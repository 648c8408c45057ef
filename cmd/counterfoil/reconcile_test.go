package main

import (
	"bufio"
	"io"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stripe/stripe-go/v85/webhook"

	"github.com/counterfoil/counterfoil/internal/test/stripetest"
	"github.com/counterfoil/counterfoil/receipt"
)

// No test may reach Stripe with a key that its user happens to have set.
func init() {
	if os.Getenv("STRIPE_API_KEY") != stripetest.Key || os.Getenv("COUNTERFOIL_STRIPE_URL") == "" {
		_ = os.Unsetenv("STRIPE_API_KEY")
	}
}

const stripePayment = payment + "--provider stripe --tagged "

// withStripe gives a desk a fake Stripe, whose clock is a little ahead.
func (d *desk) withStripe() *stripetest.Fake {
	fake := stripetest.New(d.T, func() time.Time { return time.Now().Add(time.Minute) })
	d.env = append(d.env, "STRIPE_API_KEY="+stripetest.Key, "COUNTERFOIL_STRIPE_URL="+fake.URL)
	return fake
}

func TestACrashHealsAtTheNextClaim(t *testing.T) {
	d := newLog(t)
	fake := d.withStripe()
	fake.Add(stripetest.Object{Amount: 4200, Ref: d.member(d.ok("claim "+stripePayment+"--id a"), "action_ref")})
	answer, _ := d.exits(80, "claim "+stripePayment+"--id a")
	d.wantIn(answer, `"provider_id":"pi_1"`)

	second := "--agent b --type pay --scope s --amount 5 --currency USD --provider stripe --tagged --args 1 "
	fake.Add(stripetest.Object{Amount: 5, Ref: d.member(d.ok("claim "+second), "action_ref")})
	d.ok("run " + second + "-- provider")
	d.wantCharges(0)
	d.wantValid()
}

func TestReconcileATask(t *testing.T) {
	d := newLog(t)
	fake := d.withStripe()
	claim := func(scope, lease string) string {
		return d.member(d.ok("claim --agent "+scope+" --type pay --amount 4200 --currency USD --tagged --task t --scope "+scope+" --lease "+lease), "action_ref")
	}
	paid, lost, wrong := claim("paid", "1ms"), claim("lost", "1ms"), claim("wrong", "1ms")
	fake.Add(stripetest.Object{Amount: 4200, Ref: paid})
	fake.Add(stripetest.Object{Amount: 4300, Ref: wrong})

	out, _ := d.exits(1, "reconcile --provider stripe --dry-run --json")
	d.wantIn(out, `"totals":{"matched":1,"mismatched":1,"missing":0,"unknown":1}`)
	d.wantIn(d.ok("show "+paid), "State      unknown")

	out, _ = d.exits(1, "reconcile --provider Stripe --task t --flight-time stripe=0s --key-lifetime 30d")
	d.wantIn(strings.Join(strings.Fields(out), " "), paid+" matched replay $42.00 paid pi_1 "+lost+" missing retry $42.00 lost - "+
		wrong+" mismatched stop $42.00 wrong pi_2 is for $43.00, not $42.00 1 matched")
	d.ok("reconcile --provider stripe " + paid + " " + lost)

	d.ok("resolve " + wrong + " --status succeeded --reason tip --actor ana")
	d.wantIn(d.ok("show "+wrong), "by ana")
	d.ok("reconcile --provider stripe --task t")

	pending := claim("busy", "1h")
	d.ok("reconcile --provider stripe")
	d.exits(1, "reconcile --provider stripe "+pending)
	d.exits(2, "reconcile --provider stripe --task mistyped")
	d.exits(2, "reconcile --provider stripe --flight-time strip=1h")
	d.wantValid()
}

func TestResolveWarnsOfWhatTheProviderHolds(t *testing.T) {
	d := newLog(t)
	fake := d.withStripe()
	ref := d.member(d.ok("claim "+stripePayment+"--lease 1ms"), "action_ref")
	fake.Add(stripetest.Object{Amount: 4200, Ref: ref, Status: "pending"})
	_, messages := d.exits(0, "resolve "+ref+" --status failed --reason sure")
	d.wantIn(messages, `warning: stripe holds pi_1 for it, with the status "processing"`)
}

func TestServeReconciles(t *testing.T) {
	d := newLog(t)
	fake := d.withStripe()
	d.env = append(d.env, "STRIPE_WEBHOOK_SECRET=whsec_1")
	operator, agent := d.ok("token create ana --role operator"), d.ok("token create billing --role agent")
	var refs []string
	for _, flags := range []string{"--scope a --lease 1ms", "--scope b --lease 1h", "--scope c --lease 1h"} {
		refs = append(refs, d.member(d.ok("claim --agent billing --type pay --amount 5 --currency USD --tagged "+flags), "action_ref"))
		fake.Add(stripetest.Object{Amount: 5, Ref: refs[len(refs)-1]})
	}
	serve := d.command("serve --listen 127.0.0.1:0 --provider stripe --reconcile-every 20ms")
	stdout, _ := serve.StdoutPipe()
	d.start(serve)
	defer func() { _, _ = serve.Process.Kill(), serve.Wait() }()
	line, _ := bufio.NewReader(stdout).ReadString('\n')
	call := func(method, path, header, value, body string) (int, string) {
		req, _ := http.NewRequestWithContext(t.Context(), method, d.member(line, "url")+path, strings.NewReader(body))
		req.Header.Set(header, strings.TrimSpace(value))
		res, err := http.DefaultClient.Do(req)
		if err != nil {
			t.Fatal(err)
		}
		defer func() { _ = res.Body.Close() }()
		data, _ := io.ReadAll(res.Body)
		return res.StatusCode, string(data)
	}
	state := func(ref string) receipt.Status {
		_, action := call("GET", "/v1/actions/"+ref, "Authorization", "Bearer "+operator, "")
		return receipt.Status(d.member(action, "state"))
	}
	d.await("the background look", func() bool { return state(refs[0]) == receipt.Succeeded })

	if status, _ := call("POST", "/v1/actions/"+refs[1]+"/reconcile", "Authorization", "Bearer "+agent, ""); status != 403 || state(refs[1]) != receipt.Pending {
		t.Errorf("an agent's call got %d", status)
	}
	_, result := call("POST", "/v1/actions/"+refs[1]+"/reconcile", "Authorization", "Bearer "+operator, "")
	d.wantIn(result, `"verdict":"matched"`)

	event := `{"type":"charge.succeeded","data":{"object":{"metadata":{"counterfoil_action_ref":"` + refs[2] + `"}}}}`
	signed := webhook.GenerateTestSignedPayload(&webhook.UnsignedPayload{Payload: []byte(event), Secret: "whsec_1"})
	if status, _ := call("POST", "/v1/webhooks/stripe", "Stripe-Signature", signed.Header, event); status != 200 || state(refs[2]) != receipt.Succeeded {
		t.Errorf("the event got %d, and left it %s", status, state(refs[2]))
	}
}
