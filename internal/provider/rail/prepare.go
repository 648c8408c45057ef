package rail

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/internal/format/jsonval"
)

// keyLength is that of an idempotency key, and so of a short tag.
const keyLength = 32

// A Prepared is a request as it is sent, less the credential. Sending it again
// sends the same bytes.
type Prepared struct {
	request        *Request
	method, target string
	header         http.Header
	body           []byte
	answer         chain.Answer
}

// Prepare writes a guarded request for the attempt that answer allows. It sets the
// idempotency key and the tag, and an amount that was read from the object. The
// same request and answer always give the same bytes.
func (q *Request) Prepare(answer chain.Answer) (*Prepared, error) {
	if q.Mode != Guard {
		return nil, errors.New("only a guarded request can be prepared")
	}
	p, body := q.outline(), clone(q.body)
	p.answer = answer
	values := map[string]any{}
	if tag := q.route.Tag; tag != nil && q.tagFits() {
		values[tag.Key], values[tag.Ref] = answer.FirstKey, answer.Ref
		if tag.Shared {
			values[tag.Key] = strings.TrimSpace(q.first(List{tag.Key}) + " " + answer.FirstKey)
		}
	}
	key := q.rail.keyOf(q.route)
	if values[key.At] = answer.IdempotencyKey; key.Quoted {
		values[key.At] = `"` + answer.IdempotencyKey + `"`
	}
	if q.keptKey() != "" {
		values[key.At] = q.keptKey()
	}
	for name, value := range q.rail.GuardHeaders {
		p.header.Set(name, value)
	}
	q.stateAmount(values)
	delete(values, "")
	for place, value := range values {
		if name, inHeader := strings.CutPrefix(place, "header:"); inHeader {
			p.header.Set(name, textOf(value))
		} else if err := put(body, place, value); err != nil {
			return nil, fmt.Errorf("the request has no room for %s: %w", place, err)
		}
	}
	p.setBody(body)
	return p, nil
}

// tagFits reports whether the request has room for the route's tag.
func (q *Request) tagFits() bool {
	tag := q.route.Tag
	if given := q.first(List{tag.Key}); tag.Shared && given != "" {
		return len(given)+1+keyLength <= tag.Max
	}
	return put(clone(q.body), tag.Key, "") == nil
}

// stateAmount adds the amount that was authorized to a request that has none. Left
// out, it would mean whatever the object holds by the time that it arrives.
func (q *Request) stateAmount(values map[string]any) {
	rt, r := q.route, q.rail
	if !rt.SendAmount || q.Stated || q.Payment == nil {
		return
	}
	amount, _ := r.Spell(q.Payment.Amount, q.Payment.Currency) // it came from the provider's own units
	if values[rt.Amount[0]] = json.Number(amount); r.Units == "major" {
		values[rt.Amount[0]] = amount
	}
	// Where the two are one object, such as amount{value,currency_code}, it needs both.
	holder := rt.Amount[0][:strings.LastIndexByte(rt.Amount[0], '.')+1]
	if holder != "" && strings.HasPrefix(rt.Currency[0], holder) {
		values[rt.Currency[0]] = q.Payment.Currency
	}
}

// outline returns the request with the headers that may reach the provider.
func (q *Request) outline() *Prepared {
	p := &Prepared{request: q, method: q.method, target: strings.TrimSuffix(q.path+"?"+q.query, "?"), header: http.Header{}}
	for _, name := range append(List{q.rail.AccountHeader}, q.rail.Headers...) {
		if value := q.header.Get(name); value != "" {
			p.header.Set(name, value)
		}
	}
	return p
}

// unguarded returns a request that passes, with the agent's own idempotency key.
func (q *Request) unguarded() *Prepared {
	p := q.outline()
	if q.route != nil {
		if name, inHeader := strings.CutPrefix(q.rail.keyOf(q.route).At, "header:"); inHeader && q.header.Get(name) != "" {
			p.header.Set(name, q.header.Get(name))
		}
		p.setBody(q.body)
	}
	return p
}

func (p *Prepared) setBody(tree any) {
	q := p.request
	m, isObject := tree.(members)
	switch {
	case q.rail.Body == "form" && p.method == http.MethodDelete:
		p.target = strings.TrimSuffix(p.target+"?"+writeForm(m), "?")
		return
	case q.rail.Body == "form":
		p.body = []byte(writeForm(m))
	case !q.empty || !isObject || len(m) > 0:
		p.body = jsonval.Encode(tree)
	}
	p.header.Set("Content-Type", contentTypes[q.rail.Body])
}

// Bytes returns the request line, the headers and the body.
func (p *Prepared) Bytes() []byte {
	b := bytes.NewBufferString(p.method + " " + p.target + "\r\n")
	_ = p.header.Write(b) // a buffer takes anything
	b.WriteString("\r\n")
	b.Write(p.body)
	return b.Bytes()
}

// Sort says what came of [Client.Send]. sends counts this attempt's requests that
// can have arrived, with the one that returned reply and err.
func (p *Prepared) Sort(reply *Reply, err error, sends int) Verdict {
	if errors.Is(err, ErrNotSent) {
		sends--
	}
	if err != nil {
		reply = nil
	}
	q := p.request
	v := q.rail.sort(q.route, reply, Sent{Times: sends, Retry: p.answer.Attempt > 1})
	if q.route.Changes && v.ProviderID != "" {
		v.ProviderID = ChangeID(q.Object, p.answer.FirstKey)
	}
	if err != nil {
		v.Reason = err.Error()
	}
	return v
}

// IsChangeID reports whether a provider id is a [ChangeID].
func IsChangeID(id string) bool { return strings.Contains(id, "#") }

// ChangeID is the provider id of an action that changed an object. The object's own
// would not do, since an id confirms one action, and many can change one object.
func ChangeID(object, firstKey string) string { return object + "#" + firstKey[:min(8, len(firstKey))] }
