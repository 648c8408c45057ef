// Package railtest has stand-ins on loopback for Square, PayPal, Alpaca, Resend and an
// API that takes an Idempotency-Key. Each keeps books and keys, and fails on demand.
// Its tests send the makers' own SDKs through a gateway to them.
package railtest

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"
)

// A Fault is what becomes of one write.
type Fault string

// The faults. An outage loses every request until [Provider.Recover].
const (
	None         Fault = "none"
	RequestLost  Fault = "request lost"
	ReplyLost    Fault = "reply lost"
	ErrorBefore  Fault = "500 with no effect"
	ErrorAfter   Fault = "500 after the effect"
	OutageBefore Fault = "outage with no effect"
	OutageAfter  Fault = "outage after the effect"
	Decline      Fault = "decline"
)

const (
	keyID  = "provider-key-id"
	secret = "provider-s3cret"
)

type object = map[string]any

// An api is what sets one provider apart.
type api struct {
	credential string
	authorized func(*Provider, *call) bool
	// key returns a write's idempotency key, and keyLife is how long that is kept.
	key     func(*call) string
	keyLife time.Duration
	// reused answers a key that comes with another body. Without it the first reply does.
	reused reply
	// failure is the body of an error.
	failure func(status int) any
	routes  map[string]func(*Provider, *call) reply
}

var apis = map[string]*api{"square": &square, "paypal": &paypal, "alpaca": &alpaca, "resend": &resend, "idempotency-key": &draft}

// A Provider is one stand-in.
type Provider struct {
	URL, Credential string

	api *api
	mux *http.ServeMux
	now func() time.Time

	mu        sync.Mutex
	faults    []Fault
	down      bool
	lostReads int
	slow      bool
	finishes  []func()
	keys      map[string]kept
	objects   map[string][]object // by kind, oldest first
	made      int
	effects   []string
	exchanges []Exchange
}

// A kept is the answer that is stored under a key.
type kept struct {
	request []byte
	reply   reply
	expires time.Time
}

type reply struct {
	status int
	body   any
}

// An Exchange is a request that arrived, and its reply.
type Exchange struct {
	Request     *http.Request
	Body, Reply []byte
	Status      int
}

// New starts the stand-in for a built-in rail, on a clock.
func New(t testing.TB, rail string, now func() time.Time) *Provider {
	p := &Provider{api: apis[rail], mux: http.NewServeMux(), now: now, keys: map[string]kept{}, objects: map[string][]object{}}
	for pattern, route := range p.api.routes {
		p.mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) { p.serve(w, r, route) })
	}
	server := httptest.NewServer(p.mux)
	t.Cleanup(server.Close)
	p.URL, p.Credential = server.URL, p.api.credential
	return p
}

func (p *Provider) locked(fn func()) { p.mu.Lock(); defer p.mu.Unlock(); fn() }

// Fail sets what becomes of the next writes, in order. A resend is one of them.
func (p *Provider) Fail(faults ...Fault) { p.locked(func() { p.faults = append(p.faults, faults...) }) }

// LoseReads answers the next reads with a 500.
func (p *Provider) LoseReads(n int) { p.locked(func() { p.lostReads = n }) }

// Recover ends an outage.
func (p *Provider) Recover() { p.locked(func() { p.down = false }) }

// PruneKeys forgets every idempotency key, however young.
func (p *Provider) PruneKeys() { p.locked(func() { clear(p.keys) }) }

// Slow leaves refunds, captures and payouts pending until [Provider.Finish].
func (p *Provider) Slow() { p.locked(func() { p.slow = true }) }

// Finish completes all that is pending.
func (p *Provider) Finish() {
	p.locked(func() {
		for _, finish := range p.finishes {
			finish()
		}
		p.finishes, p.slow = nil, false
	})
}

// Effects returns the books: a line such as "refund 4200" for each thing done.
func (p *Provider) Effects() (effects []string) {
	p.locked(func() { effects = slices.Clone(p.effects) })
	return effects
}

// Exchanges returns all that has arrived.
func (p *Provider) Exchanges() (all []Exchange) {
	p.locked(func() { all = slices.Clone(p.exchanges) })
	return all
}

// A call is a request with its body read.
type call struct {
	*http.Request
	raw      []byte
	body     any
	declined bool
}

func (c *call) text(path string) string { return text(c.body, path) }

func (p *Provider) serve(w http.ResponseWriter, r *http.Request, route func(*Provider, *call) reply) {
	c, fault := &call{Request: r}, None
	c.raw, _ = io.ReadAll(r.Body)
	_ = json.Unmarshal(c.raw, &c.body) // a route finds nothing in a body that is no JSON
	p.mu.Lock()
	defer p.mu.Unlock()
	if r.Method != http.MethodGet && r.URL.Path != tokenPath && len(p.faults) > 0 && !p.down {
		fault, p.faults = p.faults[0], p.faults[1:]
	}
	if r.Method == http.MethodGet && p.lostReads > 0 {
		fault, p.lostReads = ErrorBefore, p.lostReads-1
	}
	if p.down = p.down || fault == OutageBefore; p.down || fault == RequestLost {
		panic(http.ErrAbortHandler)
	}
	out := p.failure(http.StatusInternalServerError)
	if c.declined = fault == Decline; fault != ErrorBefore {
		out = p.answer(c, route)
	}
	if fault == ErrorAfter {
		out = p.failure(http.StatusInternalServerError)
	}
	var body []byte
	if out.body != nil {
		body, _ = json.Marshal(out.body)
		w.Header().Set("Content-Type", "application/json")
	}
	p.exchanges = append(p.exchanges, Exchange{r, c.raw, body, out.status})
	if p.down = fault == OutageAfter; p.down || fault == ReplyLost {
		panic(http.ErrAbortHandler)
	}
	w.Header().Set("Date", p.now().Format(http.TimeFormat))
	w.WriteHeader(out.status)
	_, _ = w.Write(body)
}

func (p *Provider) answer(c *call, route func(*Provider, *call) reply) reply {
	if !p.api.authorized(p, c) {
		return p.failure(http.StatusUnauthorized)
	}
	if c.Method == http.MethodGet || p.api.key(c) == "" {
		return route(p, c)
	}
	key := c.URL.Path + " " + p.api.key(c)
	switch first := p.keys[key]; {
	case !p.now().Before(first.expires):
		p.keys[key] = kept{c.raw, route(p, c), p.now().Add(p.api.keyLife)}
	case !bytes.Equal(first.request, c.raw) && p.api.reused.status != 0:
		return p.api.reused
	}
	return p.keys[key].reply
}

func (p *Provider) failure(status int) reply { return reply{status, p.api.failure(status)} }

func hasBearer(_ *Provider, c *call) bool { return c.Header.Get("Authorization") == "Bearer "+secret }

// add gives an object an id, and keeps it.
func (p *Provider) add(kind string, o object) object {
	p.made++
	o["id"] = fmt.Sprintf("00000000-0000-4000-8000-%012d", p.made)
	p.objects[kind] = append(p.objects[kind], o)
	return o
}

// find returns the object with a value at a path, or nil.
func (p *Provider) find(kind, path, value string) object {
	for _, o := range p.objects[kind] {
		if value != "" && text(o, path) == value {
			return o
		}
	}
	return nil
}

// about makes a route of a function of the object with the {id} in the path.
func about(kind string, route func(*Provider, *call, object) reply) func(*Provider, *call) reply {
	return func(p *Provider, c *call) reply {
		if o := p.find(kind, "id", c.PathValue("id")); o != nil {
			return route(p, c, o)
		}
		return p.failure(http.StatusNotFound)
	}
}

func show(_ *Provider, _ *call, o object) reply { return reply{http.StatusOK, o} }

func (p *Provider) book(effect ...any) {
	p.effects = append(p.effects, strings.TrimSpace(fmt.Sprintln(effect...)))
}

// finish sets a status to done, at once or else by way of PENDING.
func (p *Provider) finish(o object, member, done string) {
	if o[member] = done; p.slow {
		o[member], p.finishes = "PENDING", append(p.finishes, func() { o[member] = done })
	}
}

func (p *Provider) time() string { return p.now().Format(time.RFC3339) }

// at returns the value at a dotted path, or nil.
func at(tree any, path string) any {
	for step := range strings.SplitSeq(path, ".") {
		members, _ := tree.(object)
		items, _ := tree.([]any)
		tree = members[step]
		if i, err := strconv.Atoi(step); err == nil && i < len(items) {
			tree = items[i]
		}
	}
	return tree
}

func text(tree any, path string) string {
	s, _ := at(tree, path).(string)
	return s
}

// pick returns those of the named members that an object has.
func pick(tree any, names ...string) object {
	picked := object{}
	for _, name := range names {
		if value := at(tree, name); value != nil {
			picked[name] = value
		}
	}
	return picked
}
