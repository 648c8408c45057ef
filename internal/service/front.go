package service

import (
	"cmp"
	"net/http"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/internal/engine/api"
	"github.com/counterfoil/counterfoil/internal/service/token"
)

// A Front answers agents in another API than the service's own, as a gateway does. The
// server gives it tokens, TLS, limits, the access log, /health and /metrics.
type Front interface {
	// Token returns the secret that a request bears, wherever that API puts it.
	Token(*http.Request) string
	// Answer replies to an agent's call. It returns the action and the answer, if
	// there are any, for the access log and the metrics.
	Answer(w http.ResponseWriter, r *http.Request, caller Caller, body []byte) (ref string, answer chain.Status)
	// Reject replies, in that API's shape, to a call that did not get as far as Answer.
	Reject(http.ResponseWriter, *api.Error)
}

// frontRoute stands for all of a front's calls in the access log and the metrics.
const frontRoute = "gateway"

// NewFront returns a server that has a front in place of the service's routes.
func NewFront(log *chain.Log, config Config, front Front) *Server {
	s := New(log, config)
	s.mux = http.NewServeMux()
	s.mount("GET /health", Anyone, (*call).health)
	s.mount("GET /metrics", Readers, (*call).metrics)
	s.fallback = func(w http.ResponseWriter, r *http.Request) {
		s.run(w, r, frontRoute, func(c *call) error {
			err := c.passTo(front)
			if err == nil {
				return nil
			}
			e := api.ErrorOf(err)
			if e.Status() == http.StatusInternalServerError { // the cause may name files
				s.Logger.Error("the tokens cannot be read", "error", err)
				e.Message = "the token could not be checked; ask a person"
			}
			front.Reject(c, e)
			return nil
		})
	}
	s.mux.Handle("/", s.fallback)
	return s
}

func (c *call) passTo(front Front) (err error) {
	s, secret := c.server, front.Token(c.request)
	if secret == "" {
		return api.Errorf(api.Unauthorized, "this call needs a Counterfoil token in place of the provider's key")
	}
	if c.Caller, err = s.identify(&http.Request{Header: http.Header{"Authorization": {"Bearer " + secret}}}); err != nil {
		return err
	}
	if c.Role != token.Agent || c.Agent == "" {
		return api.Errorf(api.Forbidden, "this call needs an agent's token, not an %s's", c.Role)
	}
	if err := cmp.Or(s.throttle(bucket{name: c.Name, claims: true}), c.admit()); err != nil {
		return err
	}
	body, err := c.body()
	if err != nil {
		return err
	}
	var answer chain.Status
	if c.ref, answer = front.Answer(c, c.request, c.Caller, body); answer != "" {
		s.meters.claims.WithLabelValues(string(answer)).Inc()
	}
	return nil
}
