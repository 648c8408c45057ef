package toolrule

import (
	"testing"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/internal/format/jsonval"
	"github.com/counterfoil/counterfoil/internal/test/logtest"
	"github.com/counterfoil/counterfoil/receipt"
)

const orderSchema = `{"type":"object","$defs":{
	"line":{"type":"object","properties":{"n":{"type":"integer","default":1},"inner":{"$ref":"#/$defs/line"}}},
	"loop":{"allOf":[{"$ref":"#/$defs/loop"},{"$ref":"#/$defs/loop"}]}},
"properties":{
	"n":{"type":"integer"}, "price":{"type":"number"}, "zip":{"type":"string"}, "either":{"type":["string","integer"]}, "any":true,
	"gift":{"type":"boolean","default":false}, "rush":{"type":"boolean","default":true},
	"note":{"anyOf":[{"type":"string"},{"type":"null"}],"default":null},
	"owner":{"type":["string","null"]}, "limit":{"type":["integer","null"],"default":10},
	"lines":{"type":"array","items":{"$ref":"#/$defs/line"},"default":[]},
	"extra":{"anyOf":[{"$ref":"#/$defs/line"},{"type":"null"}]}, "loop":{"$ref":"#/$defs/loop"},
	"stock":{"type":"object","additionalProperties":{"type":"integer"}},
	"box":{"properties":{"n":{}},"additionalProperties":false}, "bag":{"additionalProperties":false},
	"currency":{"type":"string","default":"usd"}}}`

func read(t *testing.T, rule, args string) *Call {
	t.Helper()
	rules, err := Parse([]byte(`{"tools":{"order":` + rule + `}}`))
	logtest.Must(t, err)
	c, err := (&Guard{Rules: rules}).Read(Tool{Name: "order", Input: jsonval.AsObject([]byte(orderSchema))}, []byte(args))
	logtest.Must(t, err)
	return c
}

func TestArgumentsCountAsTheSchemaReadsThem(t *testing.T) {
	// The calls of one row are one action, and each row is another.
	seen := map[string]int{}
	for row, calls := range [][]string{
		{`{"n":2}`, `{"n":2,"note":null}`, `{"gift":false,"n":2.0}`, `{"n":"2"}`, `{"n":" 2.0","gift":"False","limit":"10","lines":[],"zip":null}`},
		{`{"n":2,"gift":true}`, `{"n":2,"gift":"true","rush":true}`},
		{`{"n":2,"rush":false}`},
		{`{"n":2,"note":""}`},
		{`{"n":2,"note":"null"}`},
		{`{"n":2,"owner":null}`}, // it may mean "nobody"
		{`{"n":2,"limit":null}`},
		{`{"n":2,"unlisted":null}`},
		{`{"either":2}`}, {`{"either":"2"}`}, {`{"any":2}`}, {`{"any":"2"}`}, {`{"loop":"2"}`},
		{`{"zip":"2"}`, `{"zip":2}`}, {`{"zip":"02"}`}, {`{"zip":"2.0"}`},
		{`{"lines":[{}]}`, `{"lines":[{"n":1}]}`, `{"lines":"[{\"n\":\"1\"}]"}`},
		{`{"extra":{"inner":{"n":3}}}`, `{"extra":{"n":1,"inner":{"n":"3"}}}`},
		{`{"box":{"n":1}}`, `{"box":{"n":1,"why":"a retry"}}`}, {`{"box":{"n":2}}`}, {`{"bag":{"n":1}}`}, {`{"bag":{"n":2}}`},
		{`{"stock":{"tea":1}}`, `{"stock":{"tea":"1"}}`},
		{`{"price":"1.000000000000000001"}`}, {`{"price":"1.000000000000000002"}`}, {`{"price":1}`},
		{`{"n":"9007199254740992"}`}, {`{"n":"9007199254740993"}`}, {`{"n":""}`},
	} {
		for i, args := range calls {
			c := read(t, "{}", args)
			if earlier, ok := seen[c.Key]; ok != (i > 0) || ok && earlier != row {
				t.Errorf("%s counts as %s", args, c.Intent.Args)
			}
			seen[c.Key] = row
			if sent := jsonval.Encode(c.Arguments(chain.Answer{})); string(sent) != args {
				t.Errorf("%s is sent as %s", args, sent)
			}
		}
	}
}

func TestTemplatesReadTheSchemaToo(t *testing.T) {
	const rule = `{"scope":"order:{n}","args":[],"payment":{"amount":"{price}","decimals":2,"currency":"{currency}"}}`
	for _, args := range []string{`{"n":7,"price":4.5}`, `{"n":7.0,"price":"4.50","currency":"usd"}`, `{"n":"7","price":4.50,"currency":"USD"}`} {
		if in := read(t, rule, args).Intent; in.Scope != "order:7" || *in.Payment != (receipt.Payment{Amount: "450", Currency: "USD"}) {
			t.Errorf("%s gives %s, %+v", args, in.Scope, in.Payment)
		}
	}
}
