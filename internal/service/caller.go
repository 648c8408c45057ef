package service

import (
	"cmp"
	"crypto/subtle"
	"net/http"
	"net/netip"
	"net/url"
	"strings"

	"golang.org/x/time/rate"

	"github.com/counterfoil/counterfoil/internal/engine/api"
	"github.com/counterfoil/counterfoil/internal/rules"
	"github.com/counterfoil/counterfoil/internal/service/token"
)

// An Access says who may use a route.
type Access int

// The kinds of access.
const (
	Operators Access = iota
	Auditors         // and operators
	Agents           // and operators
	Readers          // every role
	Anyone           // the route must check its callers itself, as a webhook does
)

// A Caller is who made a request. An agent with no Agent may act as any.
type Caller struct {
	Name  string
	Role  token.Role
	Agent string
	// MayReverse are the other agents whose actions it may refund or undo.
	MayReverse []string
	// Ended is the mandate of a sub-agent's token, once that has ended. Claims must
	// name it, so that the token can still retry and settle, but start nothing.
	Ended string
}

// Actor returns what a receipt says of who asked. The caller's own word follows
// the token's name, which has no spaces, so it cannot pass for another's. Nor can an agent
// pass for a gateway, whose word an audit tells from an agent's by the actor.
func (c Caller) Actor(said string) string {
	actor := c.Name + " (" + said + ")"
	switch {
	case c.Name == "":
		actor = said
	case said == "" || said == c.Name:
		actor = c.Name
	}
	if c.Role == token.Agent && rules.IsGateway(actor) {
		return strings.TrimSpace(c.Name + " (an agent)")
	}
	return actor
}

func (c Caller) may(access Access) error {
	switch {
	case c.Role == token.Operator, access == Readers,
		access == Agents && c.Role == token.Agent, access == Auditors && c.Role == token.Auditor:
		return nil
	case c.Name == token.OpenName:
		return api.Errorf(api.Unauthorized, "this call needs a token")
	}
	return api.Errorf(api.Forbidden, "an %s's token does not allow this call", c.Role)
}

// sees reports whether the caller may know of an agent's actions.
func (c Caller) sees(agent string) bool {
	return c.Role != token.Agent || c.Agent == agent || c.Agent == "" && agent != rules.OwnAgent
}

// as returns the agent that a call is about, given the one that it names, if any.
func (c Caller) as(named string) (string, error) {
	switch {
	case named == "":
		return c.Agent, nil
	case c.Agent != "" && named != c.Agent:
		return "", api.Errorf(api.Forbidden, "this token is for the agent %q, not %.80q", c.Agent, named)
	}
	return named, nil
}

func secretOf(r *http.Request) string {
	if scheme, rest, _ := strings.Cut(r.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		return strings.TrimSpace(rest)
	}
	user, password, _ := r.BasicAuth()
	return cmp.Or(password, user) // as in https://TOKEN@host
}

func (s *Server) identify(r *http.Request) (Caller, error) {
	if s.config.Open && r.Header.Get("Authorization") == "" {
		return Caller{Name: token.OpenName, Role: token.Agent}, nil
	}
	secret := secretOf(r)
	if secret == "" {
		return Caller{}, api.Errorf(api.Unauthorized, "this call needs a token, as a Bearer token or a Basic password")
	}
	if subtle.ConstantTimeCompare([]byte(secret), []byte(s.config.SidecarToken)) == 1 {
		return Caller{Role: token.Agent}, nil
	}
	if subtle.ConstantTimeCompare([]byte(secret), []byte(s.config.SidecarOperatorToken)) == 1 {
		return Caller{Role: token.Operator}, nil
	}
	t, found, err := s.tokens.Find(secret)
	if err == nil && !found {
		return s.subAgent(r.Context(), secret, finishes(r.Pattern))
	}
	return Caller{Name: t.Name, Role: t.Role, Agent: t.Agent, MayReverse: t.MayReverse}, err
}

// checkOrigin keeps web pages out. A page can also point its own name at
// 127.0.0.1, which matters where no token is asked for.
func (s *Server) checkOrigin(r *http.Request) error {
	if s.config.Open && !IsLoopback((&url.URL{Host: r.Host}).Hostname()) {
		return api.Errorf(api.Forbidden, "this service answers only to localhost, not to the host %.80q", r.Host)
	}
	// Behind a proxy the Host may not be the one that the browser used.
	origin, vouched := r.Header.Get("Origin"), !s.config.Open && r.Header.Get("Sec-Fetch-Site") == "same-origin"
	if _, host, _ := strings.Cut(origin, "://"); origin != "" && !vouched && !strings.EqualFold(host, r.Host) {
		return api.Errorf(api.Forbidden, "this service takes no calls from the origin %.80q", origin)
	}
	return nil
}

// IsLoopback reports whether a host can only be this machine.
func IsLoopback(host string) bool {
	addr, _ := netip.ParseAddr(host)
	return addr.IsLoopback() || strings.EqualFold(host, "localhost")
}

// A bucket is one token's allowance. Claims have their own, so that a storm of
// them cannot keep an outcome from being recorded.
type bucket struct {
	name   string
	claims bool
}

func (s *Server) throttle(b bucket) error {
	if s.config.Rate == 0 {
		return nil
	}
	limiter, ok := s.buckets.Load(b)
	if !ok {
		limiter, _ = s.buckets.LoadOrStore(b, rate.NewLimiter(rate.Limit(s.config.Rate), int(min(max(s.config.Rate, 1), 1e9))))
	}
	if !limiter.(*rate.Limiter).Allow() {
		return api.Errorf(api.RateLimited, "past the limit of %g calls a second; wait, and send the same call again", s.config.Rate)
	}
	return nil
}
