package rail

import (
	"bytes"
	"cmp"
	"encoding/json"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/counterfoil/counterfoil/internal/format/canon"
	"github.com/counterfoil/counterfoil/internal/format/jsonval"
)

// A Reply is a provider's reply, or ours in its shape.
type Reply struct {
	Status int
	Header http.Header
	Body   []byte
}

// Write sends the reply to the agent.
func (p *Reply) Write(w http.ResponseWriter) {
	maps.Copy(w.Header(), p.Header)
	w.WriteHeader(p.Status)
	_, _ = w.Write(p.Body) // an agent that has hung up will retry
}

func (p *Reply) ok() bool { return p.Status/100 == 2 }

func (p *Reply) scope() *scope {
	tree, _ := decode(p.Body)
	return &scope{body: tree, header: p.Header}
}

// A ReplyError is the provider's refusal of a read.
type ReplyError struct {
	*Reply
	// Absent says that the provider has no such object.
	Absent  bool
	message string
}

func (e *ReplyError) Error() string { return e.message }

func (r *Rail) replyError(reply *Reply) error {
	s := reply.scope()
	absent := reply.Status == http.StatusNotFound && r.Error.Absent.holds(s) && s.first(slices.Concat(r.Error.Code, r.Error.Message)) != ""
	return &ReplyError{reply, absent, r.explain("it", reply)}
}

// Strip returns a reply's body with null in place of each secret. If the rail has
// secrets, a body that is not JSON cannot be searched, and nothing of it is returned.
func (r *Rail) Strip(body []byte) []byte {
	if len(r.Secrets) == 0 {
		return body
	}
	tree, ok := decode(body)
	if !ok {
		return nil
	}
	var secrets []string
	if !r.replaceSecrets(tree, func(secret any) any { secrets = append(secrets, textOf(secret)); return nil }) {
		return body
	}
	// A secret can be repeated inside other text, as in the URL that completes a payment.
	body = jsonval.Encode(tree)
	for _, secret := range secrets {
		if quoted := jsonval.Encode(secret); len(secret) >= shortestSecret && !strings.ContainsAny(secret, "{[,:") && strings.Trim(secret, "0123456789.") != "" {
			body = bytes.ReplaceAll(body, quoted[1:len(quoted)-1], []byte(mask))
		}
	}
	return body
}

// hidePrivate replaces what is private or secret among a request's parameters by its
// digest, which still tells two requests apart.
func (r *Rail) hidePrivate(tree any) {
	digest := func(value any) any { return "sha256:" + canon.Sum(jsonval.Encode(value)) }
	r.replaceSecrets(tree, digest)
	for _, path := range r.Private {
		holders, name := parents(tree, path)
		for _, m := range holders {
			if m[name] != nil {
				m[name] = digest(m[name])
			}
		}
	}
}

func (r *Rail) replaceSecrets(tree any, with func(any) any) (found bool) {
	if m, ok := tree.(members); ok {
		for name, value := range m {
			if value != nil && slices.Contains(r.Secrets, name) {
				m[name], found = with(value), true
			} else {
				found = r.replaceSecrets(value, with) || found
			}
		}
	}
	items, _ := tree.([]any)
	for _, item := range items {
		found = r.replaceSecrets(item, with) || found
	}
	return found
}

// A Refusal is a reason for which we answer in the provider's place.
type Refusal string

// The refusals.
const (
	Waiting      Refusal = "waiting"      // the action is pending
	Unknown      Refusal = "unknown"      // its outcome is not known
	Conflict     Refusal = "conflict"     // it clashes with an earlier action
	Denied       Refusal = "denied"       // a mandate, a control or the rail forbids it
	Invalid      Refusal = "invalid"      // the request cannot be read
	Unauthorized Refusal = "unauthorized" // the token is wrong
	Unavailable  Refusal = "unavailable"  // the log or the provider cannot be reached
)

var usualStatus = map[Refusal]int{Waiting: http.StatusConflict, Unknown: http.StatusConflict, Conflict: http.StatusBadRequest,
	Denied: http.StatusForbidden, Invalid: http.StatusBadRequest, Unauthorized: http.StatusUnauthorized, Unavailable: http.StatusServiceUnavailable}

// Refusals give our refusals the shape that the provider's SDKs show clearly.
type Refusals struct {
	// Body is any JSON. In it the strings "{code}", "{message}", "{type}" and
	// "{status}" stand for those values.
	Body    any               `json:"body"`
	Headers map[string]string `json:"headers"`
	// Status and Type are by refusal. The type's default is under "default".
	Status map[Refusal]int    `json:"status"`
	Type   map[Refusal]string `json:"type"`
}

// Refuse returns a refusal in the provider's shape.
func (r *Rail) Refuse(kind Refusal, code, message string) *Reply {
	f := &r.Refusals
	status := cmp.Or(f.Status[kind], usualStatus[kind])
	reply := &Reply{Status: status, Header: http.Header{"Content-Type": {"application/json"}}}
	for name, value := range f.Headers {
		reply.Header.Set(name, value)
	}
	shape := f.Body
	if shape == nil {
		shape = members{"code": "{code}", "message": "{message}"}
	}
	fill := strings.NewReplacer(`"{code}"`, string(jsonval.Encode(code)), `"{message}"`, string(jsonval.Encode(message)),
		`"{type}"`, string(jsonval.Encode(cmp.Or(f.Type[kind], f.Type["default"], string(kind)))), `"{status}"`, strconv.Itoa(status))
	reply.Body = []byte(fill.Replace(string(jsonval.Encode(shape))))
	return reply
}

// LoginReply answers an SDK's request for an access token with its own Counterfoil
// token, which it then sends as the bearer.
func (r *Rail) LoginReply(token string) *Reply {
	return &Reply{Status: http.StatusOK, Header: http.Header{"Content-Type": {"application/json"}, "Cache-Control": {"no-store"}},
		Body: jsonval.Encode(members{"access_token": token, "token_type": "Bearer", "expires_in": json.Number("32400")})}
}
