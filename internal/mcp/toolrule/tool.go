package toolrule

import "github.com/counterfoil/counterfoil/internal/format/jsonval"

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
