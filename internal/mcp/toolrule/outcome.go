package toolrule

import (
	"regexp"
	"slices"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/internal/format/jsonval"
	"github.com/counterfoil/counterfoil/internal/format/syntax"
	"github.com/counterfoil/counterfoil/internal/text"
	"github.com/counterfoil/counterfoil/receipt"
)

// NotRun is the code of a failure in which the request never reached the tool.
const NotRun = "turned_away"

// A Reply is a tool's final answer.
type Reply struct {
	// Text is the result's text, or "CODE: MESSAGE" for a JSON-RPC error.
	Text    string
	IsError bool
	// Data is the structured result, or else the first text read as JSON.
	Data jsonval.Object
	// DemandsPayment says that it is x402's demand.
	DemandsPayment bool
}

// An SDK reports -32602 as a JSON-RPC error or, since revision 2025-11-25, as a result.
const invalidParams = `^(?:-32602: )?(?:MCP error -32602: )?`

// beforeTool are the errors that MCP's SDKs give before they call the tool. The code
// alone proves nothing, since a tool can pass on an error that it got halfway. For the
// same reason an error that names a tool, in the first group, must name this one.
var beforeTool = compile(
	`^-32042: `,     // the user must visit a URL first
	`^-3202[012]: `, // the headers, the client's capabilities or its revision do not fit
	`^-32700: (?i:parse error)`,
	`^-32600: (?i:invalid request)`,
	`^-32601: (?i:method not found)`,
	`^-32602: (?:Invalid request parameters|(?:MCP error -32602: )?Invalid tools/call request)`,
	`^(?:-3260[12]: )?(?:MCP error -3260[12]: )?(?:[Uu]nknown tool|Tool not found):? ["']?([\w./-]*[\w-])`,
	`^(?:-3260[12]: )?(?:MCP error -3260[12]: )?Tool ["']?([\w./-]+)["']? (?:not found|disabled|requires task augmentation)`,
	invalidParams+`Input validation error(?:: Invalid arguments for tool ([\w./-]+))?`,
	invalidParams+`Invalid arguments for tool ([\w./-]+)`,
	invalidParams+`(?:invalid params: )?validating "arguments": `,
	`^Error executing tool ([\w./-]+): \d+ validation errors? for \w+Arguments\n`,
)

// afterTool are the errors that the SDKs give when the tool has run and its result is
// malformed. Neither a hint nor a rule's pattern makes them failures.
var afterTool = text.Pattern(invalidParams + `(?:Output validation error|Invalid tools/call result|Invalid task creation result|Invalid structured content)|` +
	`^(?:-?\d+: )?(?:validating tool output|marshaling output): `)

func compile(expressions ...string) (list []func() *regexp.Regexp) {
	for _, e := range expressions {
		list = append(list, text.Pattern(e))
	}
	return list
}

func (c *Call) neverRan(text string) bool {
	return slices.ContainsFunc(beforeTool, func(re func() *regexp.Regexp) bool {
		match := re().FindStringSubmatch(text)
		return len(match) == 1 || len(match) > 1 && (match[1] == "" || match[1] == c.Tool.Name)
	})
}

// Sort says what a reply proves; the caller adds the Result of a success. An error
// proves nothing by itself: a server reports a timeout after the charge just as it
// reports a bad argument.
func (c *Call) Sort(reply Reply) chain.Outcome {
	if c.write != nil && !c.Paid {
		if o, ok := c.sortStripe(reply); ok {
			return o
		}
	}
	r, o := c.rule, chain.Outcome{Status: receipt.Unknown, Code: "tool_error", Reason: reply.Text}
	switch {
	case !reply.IsError && !r.Errors.match(reply.Text):
		return chain.Outcome{Status: receipt.Succeeded, ProviderID: providerID(reply.Data, r.ProviderID)}
	case afterTool().MatchString(reply.Text):
		o.Code = "bad_result"
	case r.Declined.match(reply.Text):
		o.Status = receipt.Declined
	case r.Failed.match(reply.Text):
		o.Status = receipt.Failed
	case c.Paid: // the server holds a signed payment, and a slow settlement also comes back as a demand
	case reply.DemandsPayment:
		o.Status, o.Code = receipt.Failed, "payment_required"
	case *r.ClosedWorld:
		o.Status = receipt.Failed
	case c.neverRan(reply.Text):
		o.Status, o.Code = receipt.Failed, NotRun
	}
	return o
}

func providerID(data object, path string) string {
	if path == "" {
		return ""
	}
	value, _ := data.Find(path)
	id, _ := jsonval.Scalar(value)
	var check syntax.Checker
	if check.Text("provider_id", id); check.Err != nil {
		return ""
	}
	return id
}

// Texts returns the text blocks of a tool's result, in MCP's form.
func Texts(result jsonval.Object) (list []string) {
	for _, block := range result.List("content") {
		if block := jsonval.AsObject(block); block.Text("type") == "text" {
			list = append(list, block.Text("text"))
		}
	}
	return list
}

// Data returns a result's structured content, or else its first text read as JSON.
func Data(result jsonval.Object) jsonval.Object {
	if list := Texts(result); !result.Has("structuredContent") && len(list) > 0 {
		return jsonval.AsObject([]byte(list[0]))
	}
	return result.Child("structuredContent")
}
