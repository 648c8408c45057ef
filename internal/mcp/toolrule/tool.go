package toolrule

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode"

	"github.com/xrash/smetrics"

	"github.com/counterfoil/counterfoil/internal/format/jsonval"
)

type object = jsonval.Object

// A Tool is what a server says of one. With only a Name it has the protocol's
// default hints, which are the cautious ones.
type Tool struct {
	Name string
	// Input and Output are its JSON Schemas, if it has them.
	Input, Output jsonval.Object
	// Listed says that the server has described it. Unreachable says that the
	// server was asked and did not answer, so it may have a schema that we lack.
	Listed, Unreachable bool

	readOnly, idempotent, closedWorld bool
}

// ReadTool reads an entry of MCP's list of tools.
func ReadTool(entry jsonval.Object) Tool {
	hints := entry.Child("annotations")
	return Tool{
		Name: entry.Text("name"), Input: entry.Child("inputSchema"), Output: entry.Child("outputSchema"), Listed: true,
		readOnly:    hints.Is("readOnlyHint", "true"),
		idempotent:  hints.Is("idempotentHint", "true"),
		closedWorld: hints.Is("openWorldHint", "false"),
	}
}

// Input returns a tool's input schema with the guard's own arguments added, since
// a model can give only what the schema has.
func (rules Rules) Input(t Tool) jsonval.Object {
	r, input := rules.of(t), t.Input
	if r.repeatable() {
		input = WithProperty(input, RepeatArgument, "Leave this out, also when you retry. Only to do again, on purpose, what a reply said was already done: the action that the reply named.")
	}
	if r.Admission != "" {
		input = WithProperty(input, r.Admission, "The signed verdict that admits this action, as its issuer gave it.")
	}
	return input
}

// WithProperty adds an optional string to an object's schema, unless the name is taken.
func WithProperty(schema jsonval.Object, name, description string) jsonval.Object {
	properties := schema.Child("properties")
	if properties.Has(name) {
		return schema
	}
	return schema.With("properties", properties.With(name, object{}.With("type", "string").With("description", description)))
}

// Fit checks that a tool has the arguments which its rule counts or ignores. Misspelt in
// "ignore", the real one would count, and a reworded retry would act again. Misspelt in
// "args", it would not, and a new action would be taken for a retry. The error refuses the
// tool's calls. An ignored name that is like no real one is only a doubt, unless the tool pays.
func (rules Rules) Fit(t Tool) (doubt, err error) {
	r := rules.tools[t.Name]
	if rules.stripe || len(r.Args)+len(r.Ignore) == 0 {
		return nil, nil
	}
	sp := newSpeller(t.Input)
	for _, path := range slices.Concat(r.Args, r.Ignore) {
		name, others := sp.lacks(path)
		if name == "" {
			continue
		}
		doubt = fmt.Errorf("the rule for %.80q names the argument %.80q, which the tool does not have", t.Name, path)
		if r.Args != nil || r.Payment != nil || slices.ContainsFunc(others, func(other string) bool { return alike(name, other) }) {
			return doubt, doubt
		}
	}
	return doubt, nil
}

// lacks returns the first step of a path that the schema does not name, if it names others there.
func (sp *speller) lacks(path string) (step string, others []string) {
	at := sp.root
	if slices.ContainsFunc(sp.applying(at, kindObject, nil), func(s *schema) bool { return s.Properties[path] != nil }) { // a name may hold a dot
		return "", nil
	}
	sp.onlyNamed = true
	for step := range strings.SplitSeq(path, ".") {
		schemas := sp.applying(at, kindObject, nil)
		if at = memberSchema(schemas, step); !sp.forbids(schemas, step) {
			continue
		}
		for _, s := range schemas {
			others = slices.AppendSeq(others, maps.Keys(s.Properties))
		}
		return step, others
	}
	return "", nil
}

// CheckName refuses a tool that has no rule of its own, if a rule that was most likely meant
// for it names no tool. Listed says whether a tool exists. A rule for a tool that is merely
// absent does no harm: one file may serve several servers.
func (g *Guard) CheckName(ctx context.Context, t Tool, listed func(name string) bool) error {
	if _, ruled := g.Rules.tools[t.Name]; ruled || t.readOnly || g.Rules.stripe {
		return nil
	}
	for _, name := range slices.Sorted(maps.Keys(g.Rules.tools)) {
		if name != anyTool && alike(name, t.Name) && !listed(name) {
			return g.stands(ctx, badCall(fmt.Errorf("the rules name %.80q, which is no tool, and have none for %.80q; "+
				"a person must correct that name, or give this tool a rule", name, t.Name)))
		}
	}
	return nil
}

// alike reports whether one name could be a slip for another: it has the same words, or is a letter or two off.
func alike(a, b string) bool {
	words := func(name string) []string {
		return strings.FieldsFunc(strings.ToLower(name), func(c rune) bool { return !unicode.IsLetter(c) && !unicode.IsDigit(c) })
	}
	x, y := strings.Join(words(a), ""), strings.Join(words(b), "")
	slips := min(2, max(len(x), len(y))/3)
	if slices.Equal(slices.Sorted(slices.Values([]byte(x))), slices.Sorted(slices.Values([]byte(y)))) {
		slips = 2 // two letters that have changed places
	}
	return slices.Equal(slices.Sorted(slices.Values(words(a))), slices.Sorted(slices.Values(words(b)))) ||
		max(len(x)-len(y), len(y)-len(x)) <= slips && len(x) <= 256 && smetrics.WagnerFischer(x, y, 1, 1, 1) <= slips
}
