package mcp

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/counterfoil/counterfoil/internal/format/jsonval"
	"github.com/counterfoil/counterfoil/internal/text"
)

// JSON-RPC's error codes.
const (
	codeInvalidRequest = -32600
	codeNoMethod       = -32601
	codeInvalidParams  = -32602
	codeInternal       = -32603
)

// An object is the params, arguments or result of a message.
type object = jsonval.Object

func withMeta(o object, name string, value any) object {
	return o.With("_meta", o.Child("_meta").With(name, value))
}

// A message is one of JSON-RPC's, with its values as they were written. The SDK's
// type reads an id as a double, which rounds a long one.
type message struct {
	id     json.RawMessage // nil in a notification
	method string          // "" in a response
	params json.RawMessage
	reply
	header http.Header // what HTTP must repeat of the params
}

func (m *message) isRequest() bool { return m.method != "" && m.id != nil }

var envelope = []string{"jsonrpc", "id", "method", "params", "result", "error"}

// decode reads one message. Of a member that comes twice it keeps the last, and it
// drops one in another letter case, so the other side reads what we have read.
func decode(data []byte) (*message, error) {
	if !json.Valid(data) {
		return nil, fmt.Errorf("%q", data[:min(len(data), 80)])
	} else if bytes.TrimSpace(data)[0] == '[' {
		return nil, errors.New("batches are not supported")
	}
	m, members := new(message), map[string]json.RawMessage{}
	for name, value := range jsonval.Parts(data) {
		if slices.ContainsFunc(envelope, func(known string) bool { return strings.EqualFold(known, name) }) {
			members[name] = value
		} else {
			m.extra = append(m.extra, jsonval.Member{Name: name, Value: value})
		}
	}
	var version string
	switch id := members["id"]; {
	case json.Unmarshal(members["jsonrpc"], &version) != nil || version != "2.0":
		return nil, errors.New(`"jsonrpc" must be "2.0"`)
	case !jsonval.Absent(members["method"]) && json.Unmarshal(members["method"], &m.method) != nil:
		return nil, errors.New("the method must be a string")
	case jsonval.Absent(id) && m.method == "":
		return nil, fmt.Errorf("it has no method and no id: %.200q", data)
	case jsonval.Absent(id):
	case strings.ContainsRune(`{[tf`, rune(id[0])):
		return nil, errors.New("the id must be a string or a number")
	default:
		m.id = id
	}
	if m.method != "" {
		m.params = members["params"]
	} else if m.result = members["result"]; !jsonval.Absent(members["error"]) {
		m.result, m.fault = nil, members["error"]
	}
	return m, nil
}

// encode returns the message on one line.
func (m *message) encode() []byte {
	o := object{}.With("jsonrpc", "2.0")
	add := func(name string, value json.RawMessage) {
		if value != nil {
			o = append(o, jsonval.Member{Name: name, Value: value})
		}
	}
	if add("id", m.id); m.method != "" {
		add("method", jsonval.Encode(m.method))
	}
	add("params", m.params)
	add("result", m.result)
	add("error", m.fault)
	return jsonval.Encode(append(o, m.extra...))
}

// idKey is equal for two spellings of one string, and never for a string and a number.
func idKey(id json.RawMessage) string {
	var text string
	if bytes.HasPrefix(id, []byte(`"`)) && json.Unmarshal(id, &text) == nil {
		return `"` + text
	}
	return string(id)
}

// sameDouble reports whether two ids are one number to a server that reads them as doubles.
func sameDouble(a, b string) bool {
	x, errA := strconv.ParseFloat(a, 64)
	y, errB := strconv.ParseFloat(b, 64)
	return cmp.Or(errA, errB) == nil && x == y
}

const idForm = `"id"\s*:\s*("(?:[^"\\\x00-\x1f]|\\["\\/])*"|-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?)\s*(?:,|\}|$)`

var (
	errUnreadable = errors.New("the server's reply cannot be read")

	kindMember = text.Pattern(`"(method|result|error)"\s*:`)
	idMember   = text.Pattern(idForm)
	lastID     = text.Pattern(`(?:` + idForm + `)(?:\s*"jsonrpc"\s*:\s*"2.0"\s*\})?\s*$`)
	bareResult = text.Pattern(`^\{\s*(?:` + idForm + `\s*)?"result"\s*:`)
)

// glance finds the id in text that was meant as a message but is not JSON. SDKs write
// the id either before the method, result or error, or last.
func glance(text []byte) (id json.RawMessage, isReply bool) {
	const reach = 4096
	head, tail := text[:min(len(text), reach)], text[max(0, len(text)-reach):]
	if !bytes.Contains(text, []byte(`"jsonrpc"`)) && !bareResult().Match(head) {
		return nil, false
	}
	isReply = true
	if at := kindMember().FindSubmatchIndex(head); at != nil {
		isReply = string(head[at[2]:at[3]]) != "method"
		if ids := idMember().FindAllSubmatch(head[:at[0]], -1); ids != nil {
			return ids[len(ids)-1][1], isReply
		}
	}
	if last := lastID().FindSubmatch(tail); last != nil {
		id = last[1]
	}
	return id, isReply
}

// fromServer are the methods that only a server sends. Amid stray text any other is
// the server's log of what it was sent.
var fromServer = text.Pattern(`^(elicitation/|sampling/|roots/|notifications/(progress|message|tools/|tasks|resources/|prompts/|elicitation/))`)

// salvage returns the messages in one line of a server's, and why any of it was
// skipped. Servers print to stdout by mistake, with or without a newline, and Python
// writes NaN. A reply that cannot be read comes back as lost, so its caller hears at once.
func salvage(line []byte) (found []*message, skipped error) {
	m, skipped := decode(line)
	if skipped == nil {
		return []*message{m}, nil
	}
	stray := func(text []byte) {
		if id, isReply := glance(bytes.TrimSpace(text)); isReply && id != nil {
			found = append(found, &message{id: id, reply: reply{lost: errUnreadable}})
		}
	}
	from := 0
	for at, tries := 0, 64; tries > 0; { // each failed try may read the whole line
		skip := bytes.IndexByte(line[at:], '{')
		if skip < 0 {
			break
		}
		at += skip
		var value json.RawMessage
		if json.NewDecoder(bytes.NewReader(line[at:])).Decode(&value) != nil {
			at, tries = at+1, tries-1
			continue
		}
		if m, err := decode(value); err == nil && (m.result != nil || m.fault != nil || fromServer().MatchString(m.method)) {
			stray(line[from:at])
			found, from = append(found, m), at+len(value)
		}
		at += len(value)
	}
	stray(line[from:])
	return found, skipped
}
