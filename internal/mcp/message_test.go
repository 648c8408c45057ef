package mcp

import (
	"strings"
	"testing"

	"github.com/counterfoil/counterfoil/receipt"
)

func TestWhatIsRelayedIsUnchanged(t *testing.T) {
	r := newRig(t, "")
	for _, id := range []string{"1798223349123456789", "-9007199254740993", "123456789012345678901234567890", "1.5", "0", `""`, `"\u00e9"`} {
		request := `{"jsonrpc":"2.0","id":` + id + `,"method":"x","params":{"n":1e400},"trace":7}`
		response := `{"jsonrpc":"2.0","id":` + id + `,"error":{"code":1,"message":"m","more":1.0},"trace":8}`
		for _, pair := range [][2]*peer{{r.client, r.server}, {r.server, r.client}} {
			pair[0].say("%s", request)
			pair[1].hear(request)
			pair[1].say("%s", response)
			pair[0].hear(response)
		}
	}
}

func TestLongIDsStayApart(t *testing.T) {
	r := newRig(t, "")
	const call = `{"jsonrpc":"2.0","id":17982233491234567%d,"method":"tools/call","params":{"name":"pay","arguments":{"a":%[1]d}}}`
	r.client.say(call, 88)
	r.client.say(call, 89)
	first, second := r.server.hear(), r.server.hear()
	r.client.say(`{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":1798223349123456789}}`)
	r.server.hear("cancelled", string(second.Get("id")))
	r.server.answer(first, done)
	r.client.hear(`"id":1798223349123456788,`)

	r.client.say(`{"jsonrpc":"2.0","id":1798223349123456787,"method":"ping"}`)
	r.server.hear("1798223349123456787")
	r.server.say(`{"jsonrpc":"2.0","id":1798223349123456800,"result":{}}`) // as JavaScript rounds it
	r.client.hear(`"id":1798223349123456787,`)
}

func TestTheClientHearsOfADamagedReply(t *testing.T) {
	const whole = `{"jsonrpc":"2.0","id":ID,"result":` + done + `}`
	for line, want := range map[string]receipt.Status{
		"Loading..." + whole:             receipt.Succeeded,
		`{"level":"info"} 50% {` + whole: receipt.Succeeded,
		whole + "bye":                    receipt.Succeeded,
		"\x1b[2K\r" + whole + whole:      receipt.Succeeded,
		"[" + whole + "]":                receipt.Succeeded,
		`got {"jsonrpc":"2.0","id":ID,"method":"tools/call","params":{"result":1}}` + "\n" + whole: receipt.Succeeded,
		`{"id":ID,"error":"will retry"}` + "\n" + whole:                                            receipt.Succeeded,

		`{"jsonrpc": "2.0", "id": ID, "result": {"structuredContent": {"id": 1, "n": NaN}}}`: receipt.Unknown,
		`wait{"result":{"id":1,"n":-Infinity},"jsonrpc":"2.0","id":ID}`:                      receipt.Unknown,
		`{"jsonrpc":"2.0","id":ID,"result":{"content":[{"te`:                                 receipt.Unknown,
		"{\"result\":{\"text\":\"a\nb\"},\"jsonrpc\":\"2.0\",\"id\":ID}":                     receipt.Unknown,
		`{"id":ID,"result":{}}`:                             receipt.Unknown,
		`{"jsonrpc":"2.0","id":ID}`:                         receipt.Unknown,
		`{"result":{"text":"BIG"},"jsonrpc":"2.0","id":ID}`: receipt.Unknown,
	} {
		r := newRig(t, "")
		r.call("pay", "{}")
		text := strings.ReplaceAll(line, "ID", string(r.server.hear().Get("id")))
		if strings.Contains(line, "BIG") {
			text = strings.Replace(text, "BIG", strings.Repeat("x", maxMessage), 1)
		}
		r.server.say("%s", text)
		r.client.hear(map[receipt.Status]string{receipt.Succeeded: `"done"`, receipt.Unknown: "UNKNOWN"}[want])
		r.states(want)
		r.call("put", "{}")
		r.runs(done)
	}
}

func TestDamageOutsideAGuardedCall(t *testing.T) {
	r := newRig(t, "")
	r.ask("resources/read", "{}")
	r.server.answer(r.server.hear(), `{"n":NaN}`)
	r.client.hear(`"id":2,`, "cannot be read")
	r.call("pay", `{"n":NaN}`)
	r.stopped(`"id":3,`, "-32600")
	r.server.say(`Sure?{"jsonrpc":"2.0","id":9,"method":"elicitation/create"}`)
	r.client.hear("elicitation/create")

	r.call("pay", "{}") // the damaged line is only the server's log of its reply
	req := r.server.hear()
	r.server.say(`sending {"jsonrpc":"2.0","id":%s,"result":{"cont...`, req.Get("id"))
	r.server.answer(req, done)
	r.client.hear("UNKNOWN")
	r.states(receipt.Succeeded)
}
