package mcp

import (
	"testing"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/internal/format/jsonval"
	"github.com/counterfoil/counterfoil/internal/mcp/toolrule"
)

func TestReplayed(t *testing.T) {
	const label = "Counterfoil: " + replayLabel
	for _, c := range []struct {
		schema, result string
		want           []string
	}{
		{"", `{"content":[{"type":"text","text":"{\"id\":1}"}]}`, []string{`"text":"{\"counterfoil\":\"` + replayLabel + `\",\"id\":1}"`}},
		{"", `{"content":[{"type":"image"},{"type":"text","text":"a"}]}`, []string{`[{"type":"text","text":"` + label + `"},{"type":"image"}`, label + `\na`}},
		{"", `{"structuredContent":{"n":1}}`, []string{`{"counterfoil":"NOTE","n":1}`, "!isError"}},
		{"", `{"content":[],"structuredContent":[1]}`, []string{label + `\n[1]`, "!structuredContent", "!isError"}},
		{`{"type":"object","$ref":"#/$defs/a"}`, `{"content":[],"structuredContent":{"n":1}}`, []string{`\"n\":1`, "!structuredContent", `"isError":true`}},
		{`{"type":"object"}`, ``, []string{`"isError":true`}},
		{"", `paid`, []string{label + `\npaid`}},
	} {
		got := replayed(toolrule.Tool{Output: jsonval.AsObject([]byte(c.schema))}, chain.Answer{Result: []byte(c.result)}, "NOTE")
		contains(t, string(jsonval.Encode(got)), append(c.want, `"Counterfoil: NOTE"}]`)...)
	}
}
