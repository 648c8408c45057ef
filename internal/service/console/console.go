// Package console serves the pages for the person on call. They are plain forms
// with no script. docs/operators/console.md is its manual.
package console

import (
	"context"
	"crypto"
	"crypto/subtle"
	"errors"
	"net/http"
	"path"
	"strings"
	"time"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/chain/reconcile"
	"github.com/counterfoil/counterfoil/internal/engine"
	"github.com/counterfoil/counterfoil/internal/engine/api"
	"github.com/counterfoil/counterfoil/internal/rules"
	"github.com/counterfoil/counterfoil/internal/service"
	"github.com/counterfoil/counterfoil/internal/service/token"
)

const (
	policy   = "default-src 'none'; style-src 'self'; img-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
	maxForm  = 512 << 10
	pageSize = 50 // rows of a list
)

// A Config says who may log in, and what they can do.
type Config struct {
	Tokens string // the path of the token file
	// Secure says that people come by HTTPS, if only as far as a proxy.
	Secure bool
	// Approver and Reconciler may be nil.
	Approver   crypto.Signer
	Reconciler *reconcile.Reconciler
}

// A console is what all visits share.
type console struct {
	config Config
	server *service.Server
	log    *chain.Log
	index  *index
	pages  *http.ServeMux
}

// A visit is one request. Its exported members are for the templates.
type visit struct {
	*console
	w   http.ResponseWriter
	r   *http.Request
	ctx context.Context
	// base is what comes before the console's own paths, for one log among many. Pages
	// and handlers leave it out: it is added to whatever is sent.
	base string

	session
	Now             time.Time
	Head            *rules.Head
	Title, Tab      string
	Notice, Problem string
	NoticeLink      string
	// Reading says how far the index has got, if the page could not wait for it.
	Reading   string
	OwnSearch bool // the page has the search box, so the header need not
	Page      any
	status    int
}

type page func(*visit) error

// Mount adds the console to a service.
func Mount(s *service.Server, config Config) {
	c := &console{config, s, s.Log, newIndex((*engine.Log)(s.Log)), http.NewServeMux()}
	for pattern, answer := range map[string]page{
		"GET /{$}":                     member((*visit).needs),
		"POST /{$}":                    member(operator((*visit).selection)),
		"GET /actions":                 member((*visit).actions),
		"GET /actions/{ref}":           member((*visit).action),
		"GET /actions/{ref}/packet":    member((*visit).packet),
		"POST /actions/{ref}/ask":      member(operator((*visit).ask)),
		"POST /actions/{ref}/resolve":  member(operator((*visit).resolve)),
		"GET /bodies/{owner}/{digest}": member((*visit).download),
		"GET /requests/{id}":           member((*visit).request),
		"POST /requests/{id}":          member(operator((*visit).decide)),
		"GET /decisions":               member((*visit).decisions),
		"GET /mandates":                member((*visit).mandates),
		"GET /mandate":                 member((*visit).mandate),
		"GET /agent":                   member((*visit).agent),
		"POST /agent":                  member(operator((*visit).freeze)),
		"GET /overview":                member((*visit).overview),
		"POST /logout":                 member((*visit).logOut),
		"GET /login":                   func(v *visit) error { return v.redirect("/") },
		"POST /login":                  (*visit).logIn,
		"GET /verify":                  (*visit).verifier,
		"GET /console.css":             file("console.css", "text/css; charset=utf-8"),
		"GET /icon.svg":                file("icon.svg", "image/svg+xml"),
	} {
		s.Handle(pattern, c.handler(answer))
		c.pages.Handle(pattern, c.handler(answer))
	}
	s.HandleLost(c.handler((*visit).lost))
	c.pages.Handle("/", c.handler((*visit).lost))
	s.Go(c.index.follow)
}

func (c *console) handler(answer page) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		v := &visit{console: c, w: w, r: r, ctx: r.Context(), base: service.Base(r), Now: time.Now(), status: http.StatusOK}
		if c.log != nil {
			v.Now = v.engine().Now()
		}
		if err := v.serve(answer); err != nil {
			v.explain(err)
			if v.render("problem", http.StatusText(v.status), nil) != nil {
				http.Error(w, v.Problem, v.status)
			}
		}
	})
}

var sameOrigin = http.NewCrossOriginProtection()

func (v *visit) serve(answer page) error {
	h := v.w.Header()
	h.Set("Content-Security-Policy", policy)
	h.Set("Referrer-Policy", "same-origin")
	h.Set("Cross-Origin-Resource-Policy", "same-origin")
	if sameOrigin.Check(v.r) != nil {
		return refusal{http.StatusForbidden, "That form came from another site, so nothing was done."}
	}
	v.r.Body = http.MaxBytesReader(v.w, v.r.Body, maxForm)
	if v.r.ParseForm() != nil {
		return refusal{http.StatusBadRequest, "The request is malformed, or past the limit of 512 KiB. Nothing was done."}
	}
	return answer(v)
}

// member admits someone who has logged in, and only with forms that we gave them.
func member(answer page) page {
	return func(v *visit) (err error) {
		if v.session, err = v.resume(); err != nil {
			return err
		}
		posted := v.r.Method == http.MethodPost
		switch {
		case v.Name == "" && posted:
			v.Problem = "Your session has ended, so nothing was done. Log in, and what you typed will be there."
			return v.loginPage(pageOf(v.r.URL), v.typed().Encode())
		case v.Name == "":
			return v.loginPage(v.r.URL.RequestURI(), "")
		case v.server.Down != nil:
			return v.server.Down
		case posted && subtle.ConstantTimeCompare([]byte(v.r.PostFormValue("proof")), []byte(v.Proof)) != 1:
			return v.showAgain(pageOf(v.r.URL), v.typed(), refusal{http.StatusForbidden, "That form was from an earlier session, so nothing was done. Check it, and send it again."})
		}
		if why, again := v.ctx.Value(whyAgain{}).(refusal); again {
			v.explain(why)
		}
		head, err := v.engine().Head(v.ctx)
		if err != nil {
			return err
		}
		v.Head = &head
		return answer(v)
	}
}

func (v *visit) engine() *engine.Log { return (*engine.Log)(v.log) }

func operator(answer page) page {
	return func(v *visit) error {
		if !v.Operator() {
			return refusal{http.StatusForbidden, "An auditor can read everything and change nothing."}
		}
		return answer(v)
	}
}

// Operator reports whether the visitor may change things.
func (v *visit) Operator() bool { return v.Role == token.Operator }

// A refusal is an error whose words are for the visitor.
type refusal struct {
	status  int
	message string
}

func (r refusal) Error() string { return r.message }

// explain puts an error on the page that is shown next.
func (v *visit) explain(err error) {
	if r, ok := errors.AsType[refusal](err); ok {
		v.status, v.Problem = r.status, r.message
		return
	}
	v.status, v.Problem = api.ErrorOf(err).Status(), sentence(clock.Respell(err.Error()))
	if v.status >= http.StatusInternalServerError && v.ctx.Err() == nil {
		v.server.Logger.Error("the console could not answer", "route", v.r.Pattern, "error", err)
		if v.Name == "" { // the cause may name files
			v.Problem = "The service could not answer. Its log says why."
		}
	}
}

// lost answers an address that is no page. A stray slash, or a form's address, leads to the page that was meant.
func (v *visit) lost() error {
	meant := *v.r.URL
	meant.Path, meant.RawPath = strings.ToLower(path.Clean("/"+meant.Path)), ""
	address := pageOf(&meant)
	if r, err := http.NewRequestWithContext(v.ctx, http.MethodGet, address, nil); err == nil && address != v.r.URL.RequestURI() && ownPath().MatchString(address) {
		if _, pattern := v.pages.Handler(r); pattern != "/" {
			return v.redirect(address)
		}
	}
	v.session, _ = v.resume() // only for the header
	return refusal{http.StatusNotFound, "There is no page at this address."}
}

func (v *visit) redirect(address string) error {
	http.Redirect(v.w, v.r, v.base+address, http.StatusSeeOther)
	return nil
}
