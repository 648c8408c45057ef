package mcp

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"github.com/counterfoil/counterfoil/internal/format/jsonval"
)

// A reply is what came of a request. One of result, fault and lost is set.
type reply struct {
	result json.RawMessage
	fault  *jsonrpc.Error // the server's, or ours to the client
	lost   error          // why the server's answer never came

	turnedAway bool // the fault is a refusedError's
}

func replyOf(resp *jsonrpc.Response) reply {
	if resp.Error == nil {
		return reply{result: resp.Result}
	}
	if fault, ok := errors.AsType[*jsonrpc.Error](resp.Error); ok {
		return reply{fault: fault}
	}
	return reply{lost: resp.Error} // the transport made it up when a stream broke
}

func failure(code int64, format string, args ...any) reply {
	return reply{fault: &jsonrpc.Error{Code: code, Message: fmt.Sprintf(format, args...)}}
}

func (r reply) response(id jsonrpc.ID) *jsonrpc.Response {
	if r.lost != nil {
		// An HTTP error may carry the server's own, which the client negotiates by.
		if fault, ok := errors.AsType[*jsonrpc.Error](r.lost); ok && fault.Code != codeRejected {
			return &jsonrpc.Response{ID: id, Error: fault}
		}
		r = failure(jsonrpc.CodeInternalError, "no answer from the server: %v", r.lost)
	}
	if r.fault != nil {
		return &jsonrpc.Response{ID: id, Error: r.fault}
	}
	return &jsonrpc.Response{ID: id, Result: r.result}
}

// texts returns the text blocks of a tool's result.
func texts(result object) (list []string) {
	for _, block := range result.List("content") {
		if block := jsonval.AsObject(block); block.Text("type") == "text" {
			list = append(list, block.Text("text"))
		}
	}
	return list
}

// text is what a rule's patterns are matched against.
func (r reply) text() string {
	if r.fault != nil {
		return fmt.Sprintf("%d: %s", r.fault.Code, r.fault.Message)
	}
	return strings.Join(texts(jsonval.AsObject(r.result)), "\n")
}

// data returns a result's structured content, or else its first text read as JSON.
func data(result object) object {
	if list := texts(result); !result.Has("structuredContent") && len(list) > 0 {
		return jsonval.AsObject(json.RawMessage(list[0]))
	}
	return result.Child("structuredContent")
}

// demandsPayment knows x402's demand, as a result and as an error.
func (r reply) demandsPayment() bool {
	result := jsonval.AsObject(r.result)
	demands := []object{data(result), result.Child("_meta").Child("x402/error")}
	if r.fault != nil {
		if r.fault.Code == 402 {
			return true
		}
		demands = []object{jsonval.AsObject(r.fault.Data)}
	}
	return slices.ContainsFunc(demands, func(d object) bool { return d.Has("x402Version") && d.Has("accepts") })
}

// withNote adds our words to a result. They go last, since programs read the first block.
func withNote(result object, note string) object {
	return result.With("content", append(result.List("content"), jsonval.Encode(textBlock("Counterfoil: "+note))))
}

func textBlock(text string) object { return object{}.With("type", "text").With("text", text) }

// An object is the params, arguments or result of a message.
type object = jsonval.Object

func withMeta(o object, name string, value any) object {
	return o.With("_meta", o.Child("_meta").With(name, value))
}
