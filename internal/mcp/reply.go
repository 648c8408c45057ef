package mcp

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/counterfoil/counterfoil/internal/format/jsonval"
	"github.com/counterfoil/counterfoil/internal/mcp/toolrule"
)

// A reply is what came of a request: a result, a fault, or neither and why.
type reply struct {
	result json.RawMessage
	fault  json.RawMessage // a JSON-RPC error: the server's, or ours to the client
	// lost says why the server's answer never came. There may be a fault too, from
	// the body of an HTTP error, which proves nothing but tells the client more.
	lost  error
	proof proof
	extra object // members of the message that JSON-RPC does not define
}

// A proof is what the transport knows of a request that has a fault.
type proof int

const (
	noProof    proof = iota
	turnedAway       // the server refused it before any tool ran
	notSent          // it never left us
)

func failure(code int, format string, args ...any) reply {
	return reply{fault: jsonval.Encode(object{}.With("code", code).With("message", fmt.Sprintf(format, args...)))}
}

func (r reply) response(id json.RawMessage) *message {
	if r.lost != nil && r.fault == nil {
		r = failure(codeInternal, "no answer from the server: %v", r.lost)
	} else if r.result == nil && r.fault == nil {
		r = failure(codeInternal, "the server's reply has no result")
	}
	return &message{id: id, reply: r}
}

// text is what a rule's patterns are matched against.
func (r reply) text() string {
	if fault := jsonval.AsObject(r.fault); r.fault != nil {
		return fmt.Sprintf("%s: %s", fault.Get("code"), fault.Text("message"))
	}
	return strings.Join(toolrule.Texts(jsonval.AsObject(r.result)), "\n")
}

// demandsPayment knows x402's demand, as a result and as an error.
func (r reply) demandsPayment() bool {
	result, fault := jsonval.AsObject(r.result), jsonval.AsObject(r.fault)
	demands := []object{toolrule.Data(result), result.Child("_meta").Child("x402/error"), fault.Child("data")}
	return fault.Is("code", "402") || slices.ContainsFunc(demands, func(d object) bool { return d.Has("x402Version") && d.Has("accepts") })
}
