package mcp

import (
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/internal/format/jsonval"
	"github.com/counterfoil/counterfoil/internal/mcp/toolrule"
	"github.com/counterfoil/counterfoil/internal/test/logtest"
	"github.com/counterfoil/counterfoil/receipt"
)

func TestRetryIsReplayed(t *testing.T) {
	r := newRig(t, "")
	const result = `{"content":[],"structuredContent":{"n":12345678901234567890123},"new":1.0}`
	r.call("pay", `{"a":1,"idempotency_key":"mine"}`, `"_meta":{"progressToken":1}`, `"future":1e400`)
	if got := r.runs(result, `{"a":1,"idempotency_key":"mine"}`, `"progressToken":1`, `"future":1e400`); got != result {
		t.Fatalf("the result became %s", got)
	}
	logtest.Must(t, r.stop())
	r.log.Restart()
	r = startRig(t, r.log, options(t, r.log, ""))
	r.call("pay", `{"idempotency_key":"mine", "a":1.0}`, `"_meta":{"progressToken":2}`)
	r.stopped("12345678901234567890123", "this is a replay", `"counterfoil/status":"SKIP"`, "!isError")
	r.call("pay", `{"a":2}`)
	r.runs(done)
	r.states(receipt.Succeeded, receipt.Succeeded)
}

func TestOtherTrafficPasses(t *testing.T) {
	r := newRig(t, "")
	for range 2 {
		r.call("look", `{"n":9007199254740993}`)
		r.runs(done, "9007199254740993")
	}
	r.client.say(`{"jsonrpc":"2.0","id":"x","method":"new/thing","params":{"z":1,"a":"<&>"}}`)
	req := r.server.hear(`"id":"x"`, `{"z":1,"a":"<&>"}`)
	r.server.say("Server started")
	r.server.say(`{"jsonrpc":"2.0","id":"x","method":"roots/list"}`)
	r.client.answer(r.client.hear("roots/list"), `{"roots":[]}`)
	r.server.hear(`"id":"x"`, `{"roots":[]}`)
	r.server.say(`{"jsonrpc":"2.0","id":%s,"error":{"code":7,"message":"no","data":[1]}}`, req.Get("id"))
	r.client.hear(`{"code":7,"message":"no","data":[1]}`)
	r.states()
}

func TestHints(t *testing.T) {
	r := newRig(t, "")
	texts := []string{`"A"`, `"B"`, `"A"`}
	for _, text := range texts {
		r.call("write", `{"text":`+text+`}`)
	}
	for _, text := range texts { // in order, though none has been answered
		r.server.answer(r.server.hear(text), done)
		r.client.hear("!replay")
	}
	r.states(receipt.Succeeded, receipt.Succeeded, receipt.Succeeded)

	r.call("put", "{}") // idempotent, but in an open world
	r.runs(done)
	r.ask("tools/call", `{"name":"put"}`)
	r.stopped("replay")

	r.server.say(`{"jsonrpc":"2.0","method":"notifications/tools/list_changed"}`)
	r.client.hear("list_changed")
	unlisted := func() {
		r.call("look", "{}")
		r.server.answer(r.server.hear("tools/list"), `{"tools":[],"nextCursor":"2"}`)
		r.server.say(`{"jsonrpc":"2.0","id":%s,"error":{"code":1,"message":"no"}}`, r.server.hear(`"cursor":"2"`).Get("id"))
	}
	unlisted()
	r.runs(done)
	unlisted()
	r.stopped("replay")
}

func TestNothingSlipsPast(t *testing.T) {
	r := newRig(t, `"pay":{"ignore":[],"payment":{"amount":"{amount}","currency":"USD"}}`)
	r.client.say(`{"jsonrpc":"2.0","method":"tools/call","params":{"name":"put"}}`)
	r.client.say(`{"jsonrpc":"2.0","id":null,"method":"Tools/Call","params":{"name":"put"}}`)
	r.quiet()
	for line, want := range map[string]string{
		`[{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"put"}}]`:                        "batches",
		`{"jsonrpc":"2.0","method":"a"}{"jsonrpc":"2.0","id":1,"method":"tools/call"}`:                    "not one",
		`{"jsonrpc":"2.0","id":1,"method":"TOOLS/CALL","params":{"name":"put"}}`:                          "must be spelled",
		`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"look","n\u0061me":"pay"}}`:       "comes twice",
		`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"look","Name":"pay"}}`:            "must be spelled",
		`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"put","argument\u017f":{"a":1}}}`: "must be spelled",
		`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":["pay"]}`:                                 "not a JSON object",
	} {
		r.client.say("%s", line)
		r.stopped(`"error"`, want)
	}
	for args, want := range map[string]string{
		`{"amount":1,"amount":900}`: "twice", `{"amount":1,"Amount":900}`: "must be spelled", `{"amount":1,"x":{"a":1,"a":2}}`: "did not run",
		`{"amount":9007199254740993}`: "amount", `{"amount":-1}`: "digits", `{"amount":1.5}`: "decimals", `{}`: "is needed", `"text"`: "object",
	} {
		r.call("pay", args)
		r.stopped(`"isError":true`, want)
	}
	r.call("PAY", `{"amount":1}`)
	r.server.answer(r.server.hear("tools/list"), "{}")
	r.stopped("must be spelled")

	// The server gets the envelope as the proxy read it.
	r.client.say(`{"jsonrpc":"2.0","id":1,"method":"tools/call","method":"ping","Method":"tools/call","params":{"name":"put"}}`)
	r.server.hear("ping", "!tools/call")
	r.client.say(`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"put"}}`)
	r.stopped("still open")
	r.states()
}

func TestNoLogNoCall(t *testing.T) {
	r := newRig(t, "")
	r.log.Restart() // the proxy's handle is closed
	for _, name := range []string{"pay", "write"} {
		r.call(name, "{}")
		r.stopped("did not run", "wait or ask a person", `"isError":true`)
	}
}

func TestErrors(t *testing.T) {
	const demand = `{"x402Version":2,"accepts":[]}`
	const rules = `"put":{"failed":["^429","^-32602:"],"declined":["card_declined"],"errors":["^Failed to"],"key":"options.key"}`
	for name, c := range map[string]struct {
		tool, meta, reply string
		want              receipt.Status
	}{
		"isError":       {"pay", "", `"result":` + toolError("timeout"), receipt.Unknown},
		"protocol":      {"pay", "", `"error":{"code":-32602,"message":"bad"}`, receipt.Unknown},
		"elicit a URL":  {"pay", "", `"error":{"code":-32042,"message":"sign in"}`, receipt.Failed},
		"no such tool":  {"pay", "", `"error":{"code":-32602,"message":"unknown tool \"pay\""}`, receipt.Failed},
		"python schema": {"pay", "", `"result":` + toolError("Error executing tool pay: 1 validation error for payArguments\nn"), receipt.Failed},
		"an inner tool": {"pay", "", `"result":` + toolError("MCP error -32602: Input validation error: Invalid arguments for tool mail: x"), receipt.Unknown},
		"passed on":     {"pay", "", `"error":{"code":-32601,"message":"MCP error -32601: Method not found"}`, receipt.Unknown},
		"quoted":        {"pay", "", `"result":` + toolError("charged, and then: Input validation error"), receipt.Unknown},
		"bad output":    {"edit", "", `"result":` + toolError("MCP error -32602: Output validation error: x"), receipt.Unknown},
		"bad result":    {"put", "", `"error":{"code":-32602,"message":"MCP error -32602: Invalid tools/call result: x"}`, receipt.Unknown},
		"null":          {"pay", "", `"result":null`, receipt.Unknown},
		"twice":         {"pay", "", `"result":{"isError":true,"isError":false}`, receipt.Unknown},
		"newer":         {"edit", "", `"result":{"resultType":"later"}`, receipt.Unknown},
		"closed world":  {"edit", "", `"result":` + toolError("no match"), receipt.Failed},
		"demand":        {"pay", "", `"result":` + toolError(demand), receipt.Failed},
		"structured":    {"pay", "", `"result":{"isError":true,"structuredContent":` + demand + `}`, receipt.Failed},
		"paid demand":   {"pay", `"x402/payment":{}`, `"result":` + toolError(demand), receipt.Unknown},
		"rule":          {"put", "", `"result":` + toolError("429 slow down"), receipt.Failed},
		"rule by code":  {"put", "", `"error":{"code":-32602,"message":"bad"}`, receipt.Failed},
		"declined":      {"put", "", `"result":` + toolError("card_declined"), receipt.Declined},
		"hidden error":  {"put", "", `"result":{"content":[{"type":"text","text":"Failed to pay"}]}`, receipt.Unknown},
		"only on error": {"put", "", `"result":{"content":[{"type":"text","text":"429 sent"}]}`, receipt.Succeeded},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, rules)
			r.call(c.tool, "{}", `"_meta":{`+c.meta+`}`)
			first := r.server.hear()
			r.server.say(`{"jsonrpc":"2.0","id":%s,%s}`, first.Get("id"), c.reply)
			r.client.hear()
			r.call(c.tool, "{}")
			switch c.want {
			case receipt.Unknown:
				r.stopped("UNKNOWN", "wait or ask a person", "!resolve", "!"+toolrule.RepeatArgument)
			case receipt.Succeeded:
				r.stopped("replay")
			default:
				key := func(req object) string { return req.Child("params").Child("arguments").Child("options").Text("key") }
				if second := r.server.hear("tools/call"); (key(first) != key(second)) != (c.want == receipt.Declined) {
					t.Fatalf("the keys were %q and %q", key(first), key(second))
				}
			}
		})
	}
}

func TestCancel(t *testing.T) {
	r := newRig(t, "")
	r.call("pay", "{}")
	id, req := r.id, r.server.hear()
	r.call("pay", "{}")
	r.stopped("PENDING", "wait")
	r.client.say(`{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":%d,"reason":"slow"}}`, id)
	r.server.hear("notifications/cancelled", "slow", string(req.Get("id")))
	r.states(receipt.Unknown)
	r.call("pay", "{}")
	r.stopped("UNKNOWN")
	r.server.answer(req, done)
	r.states(receipt.Succeeded)
	r.call("pay", "{}")
	r.stopped("replay", "done")
}

func TestWaitForOpenCall(t *testing.T) {
	log := logtest.New(t)
	opts := options(t, log, "")
	opts.Base.Wait = time.Minute
	r := startRig(t, log, opts)
	for range 5 {
		r.call("pay", "{}")
	}
	req := r.server.hear()
	r.quiet()
	r.server.answer(req, done)
	for range 5 {
		r.client.hear("done")
	}
	r.quiet()
}

func TestDeadServer(t *testing.T) {
	r := newRig(t, "")
	r.call("edit", "{}") // even in a closed world
	r.server.hear()
	_ = r.server.out.Close()
	r.client.hear("UNKNOWN", `"isError":true`)
	contains(t, fmt.Sprint(r.stop()), "the server has gone")
	r.states(receipt.Unknown)
}

func TestClientLeavesFirst(t *testing.T) {
	r := newRig(t, "")
	r.call("pay", "{}")
	_ = r.client.out.Close()
	r.runs(done)
	r.states(receipt.Succeeded)
}

func TestRepeat(t *testing.T) {
	r := newRig(t, `"put":{"ignore":[],"payment":{"amount":"5","currency":"USD"}}`)
	offered := func() string {
		note := strings.Join(toolrule.Texts(r.stopped("replay", toolrule.RepeatArgument)), "")
		return regexp.MustCompile(`"counterfoil_repeat": "\w+"`).FindString(note)
	}
	r.call("pay", `{"a":1}`)
	r.runs(done)
	var cite string
	for range 3 {
		r.call("pay", `{"a":1}`)
		cite = offered() // always the last, however many there have been
		r.call("pay", `{"a":1,`+cite+`}`)
		r.runs(done, "!"+toolrule.RepeatArgument)
		r.call("pay", `{"a":1,`+cite+`}`)
		offered()
	}
	r.call("pay", `{"a":2,`+cite+`}`)
	r.stopped("does not name an earlier action")
	r.call("pay", `{"a":1,"counterfoil_repeat":"yes"}`)
	r.stopped("replay")
	r.call("pay", `{"a":1,`+cite+`}`, `"_meta":{"x402/payment":{}}`)
	r.stopped("cannot be repeated")

	citing := func(result object) string {
		return fmt.Sprintf(`{%q:%s}`, toolrule.RepeatArgument, result.Child("_meta").Get("counterfoil/action_ref"))
	}
	r.call("put", "{}")
	r.runs(done)
	r.call("put", "{}")
	r.call("put", citing(r.stopped("replay", "!"+toolrule.RepeatArgument)))
	r.stopped("cannot be repeated")

	r.call("pay", "{}")
	r.call("pay", citing(jsonval.AsObject([]byte(r.runs(toolError("timeout"))))))
	r.stopped("known to be done")
}

func TestACallWaitsForItsSchemaIfItCouldBeARetry(t *testing.T) {
	r := newRig(t, "")
	r.call("order", `{"n":2,"gift":false}`)
	r.runs(done, `"gift":false`)
	r.server.say(`{"jsonrpc":"2.0","method":"notifications/tools/list_changed"}`)
	r.client.hear("list_changed")
	r.call("order", `{"n":2,"gift":false}`)
	r.server.answer(r.server.hear("tools/list"), "NaN")
	r.stopped("did not list its tools")
	r.list()
	r.call("order", `{"n":"2","note":null}`)
	r.stopped("replay")
}

func TestAFillerIsNoRepeat(t *testing.T) {
	r := newRig(t, `"put":{"ignore":[],"payment":{"amount":"5","currency":"USD"}}`)
	for i, filler := range []string{`"null"`, `"None"`, `"N/A"`, `""`, `null`, `false`, `0`, `{}`} {
		for _, tool := range []string{"pay", "put"} {
			args := fmt.Sprintf(`{"a":%d,"counterfoil_repeat":%s}`, i, filler)
			r.call(tool, args)
			r.runs(done, "!counterfoil_repeat")
			r.call(tool, args)
			r.stopped("replay")
		}
	}
}

func TestARefusalOfTheInputSaysNothingOfTheCall(t *testing.T) {
	r := newRig(t, "")
	r.call("pay", "{}", modern)
	r.runs(`{"resultType":"input_required","requestState":"s"}`)
	r.call("pay", "{}", modern, `"requestState":"s"`)
	r.server.say(`{"jsonrpc":"2.0","id":%s,"error":{"code":-32020,"message":"header mismatch"}}`, r.server.hear().Get("id"))
	r.client.hear("-32020")
	r.call("pay", "{}", modern)
	r.stopped("PENDING")
	r.call("pay", "{}", modern, `"requestState":"s"`)
	r.runs(done)
	r.states(receipt.Succeeded)
}

func TestLedgerTool(t *testing.T) {
	newRig(t, "").list("!" + ledgerTool)
	log := logtest.New(t)
	opts := options(t, log, "")
	opts.Ledger, opts.Base.Context.Task = true, "trip"
	log.Expect(chain.Intent{Agent: "other", Type: "secret", Scope: "s", Context: opts.Base.Context}, chain.Proceed)
	r := startRig(t, log, opts)
	r.list(ledgerTool)
	r.call("pay", `{"to":"ann"}`)
	r.runs(done)
	r.call(ledgerTool, "{}", modern)
	r.stopped("Done.", "ann", "!secret", `"resultType":"complete"`)
	r.call(ledgerTool, `{"task":"another"}`)
	r.stopped("no action is recorded")
	r.states(receipt.Pending, receipt.Succeeded)
}

func TestInputRequired(t *testing.T) {
	const more = `{"resultType":"input_required","requestState":"s1"}`
	r := newRig(t, "")
	r.call("pay", `{"a":1}`, modern)
	contains(t, r.runs(more), more)
	r.call("pay", `{"a":1}`, modern)
	r.stopped("PENDING", `"resultType":"complete"`)
	r.call("pay", `{"a":1}`, modern, `"requestState":"other"`)
	r.stopped("PENDING")
	r.call("pay", `{"a":1}`, modern, `"requestState":"s1"`)
	req := r.server.hear(`"requestState":"s1"`)
	r.call("pay", `{"a":1}`, modern, `"requestState":"s1"`)
	r.stopped("PENDING")
	r.server.answer(req, done)
	r.client.hear("done")
	if action := r.states(receipt.Succeeded)[0]; action.Attempt != 1 {
		t.Fatalf("it took %d attempts", action.Attempt)
	}

	r.call("pay", `{"a":2}`, modern)
	r.runs(more)
	r.log.Advance(time.Hour)
	r.call("pay", `{"a":2}`, modern, `"requestState":"s1"`)
	r.stopped("UNKNOWN")

	r.call("pay", `{"a":3}`, modern)
	r.runs(more)
	logtest.Must(t, r.stop())
	r.states(receipt.Succeeded, receipt.Unknown, receipt.Unknown)
}

func TestTaskExtension(t *testing.T) {
	for status, want := range map[string]receipt.Status{
		`"completed","result":` + done:               receipt.Succeeded,
		`"completed","result":` + toolError("no"):    receipt.Unknown,
		`"failed","error":{"code":1,"message":"no"}`: receipt.Unknown,
		`"cancelled"`:      receipt.Unknown,
		`"input_required"`: receipt.Pending,
	} {
		r := newRig(t, "")
		r.call("pay", "{}", modern)
		contains(t, r.runs(`{"resultType":"task","taskId":"t","status":"working"}`), `"taskId":"t"`)
		r.call("pay", "{}", modern)
		r.stopped("PENDING")
		r.ask("tasks/get", `{"taskId":"t"}`)
		r.server.answer(r.server.hear("tasks/get"), `{"taskId":"t","status":`+status+`}`)
		r.client.hear(`"taskId":"t"`)
		r.states(want)
		r.call("pay", "{}", modern)
		r.stopped("!taskId")
	}
}
