package release

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/counterfoil/counterfoil/internal/test/anchortest"
	"github.com/counterfoil/counterfoil/internal/test/evmtest"
)

// A story is what was done to a version's log. It is kept beside the files, as
// story.json, so that a later change to this test cannot loosen an older version's.
type story struct {
	Calls []call `json:"calls"`
	// OpenClaim is the claim id of OpenCall, which was never settled.
	OpenClaim string `json:"open_claim"`
	OpenCall  string `json:"open_call"`
	// Notified is the id of a notification that was delivered.
	Notified string `json:"notified"`
	// Audits must each exit 0.
	Audits []string `json:"audits"`
	// TrialCall ran twice on the trial log. A real log that takes over must replay it.
	TrialCall call `json:"trial_call,omitzero"`
	// Logs are the names of those in the folder of many.
	Logs []string `json:"logs,omitzero"`
	// Resume goes on from a verifier's saved state.
	Resume string `json:"resume,omitzero"`
}

// An author takes the programs through a story with every kind of receipt.
// No answer in it depends on the day on which it is asked for again.
type author struct {
	*desk
	story
}

// add makes a call for the first time.
func (a *author) add(c call, url string) string {
	a.Calls = append(a.Calls, c)
	return a.call(c, url)
}

// claim claims an action, and notes the answer that a retry will get in the end.
func (a *author) claim(flags, answer string) (claim, ref string) {
	a.Helper()
	a.Calls = append(a.Calls, call{Line: "claim " + flags, Answer: answer})
	out := a.ok("claim " + flags)
	return a.member(out, "claim"), a.member(out, "action_ref")
}

const skipped = `"status":"SKIP".*`

// begin makes a log that has been restored, and has presumed an action.
func (a *author) begin() {
	a.write("log.pub", a.ok("init --log first --name example.com/kept"))
	a.ok("backup first.backup --log first")
	a.ok("restore first.backup --key first/key.pem")
	const line = "claim --agent billing --type mail.send --scope forgotten"
	ref := a.member(a.exits(82, line), "action_ref")
	a.ok("resolve " + ref + " --status succeeded --provider-id m_1 --reason in-the-outbox")
	a.ok("lift --reason checked")
	a.Calls = append(a.Calls, call{Line: line, Answer: skipped + `"m_1".*\n80$`})
	a.write("early.checkpoint", a.ok("checkpoint"))
	a.write("other.pub", a.ok("init --log other --name example.com/other"))
}

// pay takes one payment through its whole life, and others to each kind of end.
func (a *author) pay() {
	const payment = "--agent billing --type payment.send --amount 4200 --currency USD --payee acme --scope "
	a.write("result.json", `{"charge": "ch_1"}`)
	claim, ref := a.claim(payment+`invoice:1 --id 1 --args {"memo":"café"} --task june --tagged`, skipped+`"charge": ?"ch_1".*\n80$`)
	a.ok("settle " + claim + " --status succeeded --result result.json --provider-id ch_1 --amount 4200 --currency USD --fee 30")
	a.exits(80, a.Calls[len(a.Calls)-1].Line)
	a.Calls = append(a.Calls, call{Line: "claim " + payment + "invoice:other --id 1", Answer: `"status":"CONFLICT".*\n83$`})
	a.exits(83, a.Calls[len(a.Calls)-1].Line)
	a.ok("mark delivered " + ref + " --order-id 1 --delivery-id d_1")
	a.ok("mark cleared " + ref + " --provider-id po_1")
	a.write("packet.json", a.ok("prove "+ref))
	a.write("draft.json", a.ok("cosign packet.json --key other/key.pem --log-key log.pub"))
	a.ok("cosign --append draft.json")
	a.write("packet.json", a.ok("prove --bodies "+ref))
	a.Audits = append(a.Audits, "counterfoil-verify packet.json --key log.pub --cosigner other.pub")

	claim, _ = a.claim(payment+"invoice:1 --id refund-1 --reverses "+ref, skipped+`"re_1".*\n80$`)
	a.ok("settle " + claim + " --status declined")
	a.ok("settle " + a.member(a.ok(a.Calls[len(a.Calls)-1].Line), "claim") + " --status succeeded --provider-id re_1")

	claim, ref = a.claim(payment+"invoice:2 --provider bank --tagged", skipped+`"tr_2".*\n80$`)
	a.ok("settle " + claim + " --status unknown")
	a.write("records.json", `{"records":[{"id":"tr_2","state":"succeeded","amount":"4200","currency":"USD"}]}`)
	lookUp := a.command("reconcile " + ref + " --provider bank --exec")
	lookUp.Args = append(lookUp.Args, "provider cat <records.json")
	must(a, lookUp.Run())

	a.write("result.json", erased)
	claim, ref = a.claim(payment+"invoice:3", skipped+`\n80$`)
	a.ok("settle " + claim + " --status succeeded --result result.json")
	a.ok("erase " + ref + " --code asked")
}

// erased is a result that no store may give back.
const erased = "Erased Person"

// wrap covers the actions that the programs name themselves. A version that named one otherwise would run it again.
func (a *author) wrap() {
	const run = "run --agent jobs --type job.run --scope "
	a.add(call{Line: run + "words -- provider say:{idempotency_key}", Answer: `^[0-9a-f]{32}\n0$`}, "")
	a.add(call{Line: run + "stdin --stdin -- provider cat", Input: "piped\n", Answer: `^piped\n0$`}, "")
	a.add(call{Line: run + "large -- provider bytes:70000 say:end", Answer: `^x+end\n0$`}, "")
	a.write("rules.json", `{"tools": {"pay": {"scope": "invoice:{invoice}", "ignore": ["memo"], "payment": {"amount": "{total}", "decimals": 2, "currency": "USD"}},
		"remind": {"repeat_after": "876000h"}}}`)
	const proxy = "mcp --rules rules.json -- provider mcp"
	a.add(call{Line: proxy, Tool: "mail", Input: `{"to": "a"}`, Answer: `"SKIP".*did mail`}, "")
	a.add(call{Line: proxy, Tool: "remind", Input: `{"to": "a"}`, Answer: `"SKIP".*did remind`}, "")
	a.add(call{Line: proxy, Tool: "pay", Input: `{"invoice": "4", "total": 1.5, "memo": "m"}`, Answer: `"SKIP".*did pay`}, "")
}

// bound issues a mandate and spends all of it, with an approval; and freezes an agent.
func (a *author) bound() {
	a.ok("mandate issue --id ops --agent shopper --currency USD --budget 900 --approve-above 500 --approver other.pub")
	const flags = "--agent shopper --type buy --currency USD --amount 900 --scope cart:"
	a.ok("approve " + a.member(a.exits(84, "claim "+flags+"1"), "request") + " --key other/key.pem --yes --reason agreed")
	claim, _ := a.claim(flags+"1", skipped+`\n80$`)
	a.ok("settle " + claim + " --status succeeded")
	a.add(call{Line: "claim " + flags + "2", Answer: `"over_limit".*\n84$`}, "")
	a.ok("freeze cold")
	a.add(call{Line: "claim --agent cold --type buy --scope any", Answer: `"frozen".*\n84$`}, "")
}

// dispatch records a signed x402 payment, and never hears of it again.
func (a *author) dispatch() {
	token, payee := "0x"+strings.Repeat("a", 40), "0x"+strings.Repeat("b", 40)
	claim, _ := a.claim("--agent buyer --type buy --scope report --provider x402 --tagged --amount 1000 --currency eip155:84532/erc20:"+token+" --payee "+payee, `"status":"UNKNOWN".*\n82$`)
	a.write("header", base64.StdEncoding.EncodeToString(fmt.Appendf(nil, `{"x402Version":2,"accepted":{"scheme":"exact","network":"eip155:84532",
		"amount":"1000","asset":%[1]q,"payTo":%[2]q,"maxTimeoutSeconds":1800,"extra":{"name":"Test","version":"2"}},
		"payload":{"signature":"0x01","authorization":{"from":"0x%040[3]x","to":%[2]q,"value":"1000",
		"validAfter":"0","validBefore":"%[4]d","nonce":"0x%064[3]x"}}}`, token, payee, 1, time.Now().Unix()+1800)))
	a.ok("x402 " + claim + " --header header")
	a.ok("settle " + claim + " --status unknown")
}

// anchor gets each type of anchor, from stand-ins, and then rotates the key.
func (a *author) anchor() {
	witness, authority, node := anchortest.StandInWitness(a, a.read("log.pub")), anchortest.StandInAuthority(a), evmtest.StandIn(a)
	a.write("account.key", evmtest.FundedKey)
	a.exits(81, "anchor --wait 0s --evm-key account.key --evm "+node.URL)
	node.Mine(evmtest.Finality)
	a.ok("anchor --evm-key account.key --evm " + node.URL + " --witness " + witness.URL + " --tsa " + authority.URL)
	certificate, err := os.ReadFile(authority.Root)
	must(a, err)
	a.write("tsa-root.pem", string(certificate))
	a.write("witness.pub", witness.Key+"\n")
	a.write("rotated.pub", a.ok("key rotate"))
	a.Audits = append(a.Audits, "counterfoil-verify log.jsonl --key log.pub --key rotated.pub --checkpoint early.checkpoint --witness witness.pub --tsa-root tsa-root.pem")
}

// end makes the last calls through the service, kills it, and copies the folder before and after its recovery.
func (a *author) end() {
	a.write("early.jsonl", a.ok("export"))
	a.ok("counterfoil-verify early.jsonl --key log.pub --save audit.state")
	a.Resume = "counterfoil-verify since.jsonl --key log.pub --resume audit.state"
	a.write("agent.token", a.ok("token create web --role agent"))
	a.write("revoked.token", a.ok("token create gone --role operator"))
	a.ok("token revoke gone")
	url, notified, stop := a.serve()
	a.Notified = a.member(a.await(notified), "id")
	out := a.add(call{Route: "/v1/claims", Input: `{"action_type": "mail.send", "scope": "web", "args": [1.0, "é"]}`, Answer: skipped + `"sent".*\n409$`}, url)
	a.call(call{Route: "/v1/claims/" + a.member(strings.TrimSuffix(out, "200"), "claim") + "/outcome", Input: `{"status": "succeeded", "result": "sent"}`}, url)
	a.add(call{Route: "/claim", Input: `{"request_id": "r1", "action": "mail"}`, Answer: `"SKIP".*\n200$`}, url)
	a.call(call{Route: "/settle/r1", Input: `{"result": {"sent": true}}`}, url)

	a.OpenClaim, _ = a.claim("--agent billing --type mail.send --scope open", `"status":"(PENDING|UNKNOWN)".*\n8[12]$`)
	a.OpenCall = a.Calls[len(a.Calls)-1].Line
	a.until(func() bool {
		delivered, _ := os.ReadFile(a.path("log/notified.txt"))
		return len(delivered) > 0
	})
	stop(os.Kill)
	a.pack("log", "crashed.zip")
	a.ok("export --output log.jsonl")
	a.ok("export --since early.jsonl --output since.jsonl")
	a.pack("log", "folder.zip")
	a.ok("backup log.backup --with-key")
	a.write("last.checkpoint", a.ok("checkpoint"))
	a.write("key.pem", a.read("log/key.pem"))
	told, err := json.MarshalIndent(a.story, "", "\t")
	must(a, err)
	a.write("story.json", string(told)+"\n")
}

// written are the files that an author leaves for later versions. Their keys and tokens guard nothing.
var written = strings.Fields(`story.json folder.zip crashed.zip log.backup log.jsonl packet.json key.pem log.pub rotated.pub
	other.pub witness.pub tsa-root.pem early.checkpoint last.checkpoint agent.token revoked.token rules.json
	agent.pem rail.json gateway.token tokens.jsonl trial.zip trial.jsonl trial.pub audit.state since.jsonl`)

func (a *author) tell() {
	for _, chapter := range []func(){a.begin, a.pay, a.wrap, a.bound, a.dispatch, a.delegate, a.sign, a.repeat, a.gate, a.try, a.anchor, a.end} {
		chapter()
	}
}

func (d *desk) await(events <-chan string) (event string) {
	d.Helper()
	select {
	case event = <-events:
	case <-time.After(time.Minute):
		d.Fatal("no notification came")
	}
	return event
}

func (d *desk) until(done func() bool) {
	d.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			d.Fatal("gave up waiting")
		}
	}
}
