package rail

import (
	"cmp"
	"errors"
	"fmt"
	"mime"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/counterfoil/counterfoil/internal/format/canon"
	"github.com/counterfoil/counterfoil/internal/text"
)

// ErrUnlisted is the cause of refusing a write that the rail does not allow.
var ErrUnlisted = errors.New("the rail does not allow this request")

// ErrUnreadable is the cause of refusing a request that does not fit its object.
var ErrUnreadable = errors.New("the request cannot be read")

const (
	idHeader  = "Counterfoil-Id"
	maxPath   = 1024
	maxIDText = 1024
)

// overrides make some servers act on another method than the request's.
var overrides = List{"X-Http-Method-Override", "X-Http-Method", "X-Method-Override"}

// segment allows in a path only what no server decodes or splits at.
var segment = text.Pattern(`^[\w~:@+=-][\w.~:@+=-]*$`)

func checkPath(path string) error {
	segments := strings.Split(path, "/")
	if len(path) > maxPath || len(segments) < 2 || segments[0] != "" ||
		path != "/" && slices.ContainsFunc(segments[1:], func(s string) bool { return !segment().MatchString(s) }) {
		return fmt.Errorf("the path %.80q is not plain: it has an empty, escaped or dotted segment", path)
	}
	return nil
}

// checkReadPath is looser than checkPath: a read may name an id that needs escapes.
func checkReadPath(u *url.URL) error {
	odd := !strings.HasPrefix(u.Path, "/") || strings.Contains(u.Path, "//") || strings.ContainsAny(u.Path, "\\;\x00\r\n")
	if odd || slices.ContainsFunc(strings.Split(u.Path, "/"), func(s string) bool { return s == "." || s == ".." }) {
		return fmt.Errorf("the path %.80q is not plain", u.Path)
	}
	return nil
}

// Read reads an agent's request, without contacting the provider. ids are sources
// of the business id that come before the rail's own. It refuses a request that we
// and the provider could read differently. Every error is the sender's fault.
func (r *Rail) Read(h *http.Request, body []byte, ids []string) (*Request, error) {
	target := r.withoutOrigin(*h.URL)
	q := &Request{rail: r, method: h.Method, path: target.EscapedPath(), Account: h.Header.Get(r.AccountHeader), Mode: Pass}
	q.header = h.Header
	if err := r.checkHeaders(h.Header, ids); err != nil {
		return nil, err
	}
	if h.Method == http.MethodGet || h.Method == http.MethodHead {
		if query, err := url.ParseQuery(h.URL.RawQuery); err != nil || query.Has("_method") || len(body) > 0 {
			return nil, errors.New("a read must have no body, and a plain query that overrides no method")
		}
		q.query = h.URL.RawQuery
		return q, checkReadPath(target)
	}
	if err := checkPath(q.path); err != nil {
		return nil, err
	}
	if h.Method == http.MethodPost && q.path == r.Credential.TokenPath {
		q.Mode = Login
		return q, nil
	}
	if err := q.checkListed(); err != nil {
		return nil, err
	}
	if err := q.readParameters(h.URL.RawQuery, body); err != nil {
		return nil, err
	}
	return q, q.interpret(ids)
}

// withoutOrigin reads /https://api.example/v2/orders as /v2/orders.
func (r *Rail) withoutOrigin(u url.URL) *url.URL {
	for _, origin := range r.Origins {
		if prefix := "/" + origin; strings.HasPrefix(u.EscapedPath(), prefix+"/") {
			u.Path, u.RawPath = strings.TrimPrefix(u.Path, prefix), strings.TrimPrefix(u.RawPath, prefix)
			break
		}
	}
	return &u
}

// ReadCall is Read for a call that is given as a method, a path and JSON.
func (r *Rail) ReadCall(method, path string, parameters []byte) (*Request, error) {
	q := &Request{rail: r, method: method, path: path, Mode: Pass}
	if err := checkPath(path); err != nil || method == http.MethodGet {
		return q, err
	}
	if err := cmp.Or(q.checkListed(), q.readJSON(parameters)); err != nil {
		return nil, err
	}
	if r.Body == "form" {
		if _, isObject := q.body.(members); !isObject {
			return nil, errors.New("the parameters are not an object")
		}
		q.body = asForm(q.body)
	}
	return q, q.interpret(nil)
}

// CheckID checks a source of the business id, as --id gives it.
func (r *Rail) CheckID(source string) error {
	if !sourceForm().MatchString(source) || !inBody(source) && !strings.HasPrefix(source, "header:") {
		return fmt.Errorf("%.60q is no place for an id; write one such as metadata.order_id or header:Idempotency-Key", source)
	}
	return nil
}

func (r *Rail) checkHeaders(header http.Header, ids []string) error {
	for _, name := range slices.Concat(overrides, r.RefusedHeaders) {
		if len(header.Values(name)) > 0 {
			return fmt.Errorf("the header %s is not allowed", name)
		}
	}
	if slices.ContainsFunc(header.Values("Content-Encoding"), func(v string) bool { return !strings.EqualFold(v, "identity") }) {
		return errors.New("a body with a Content-Encoding is not allowed")
	}
	for _, name := range slices.Concat(List{"Content-Type", idHeader, r.AccountHeader, r.Key.At}, r.Headers, ids) {
		if name = strings.TrimPrefix(name, "header:"); len(header.Values(name)) > 1 {
			return fmt.Errorf("the header %s is given twice", name)
		}
	}
	if account := header.Get(r.AccountHeader); account != "" && (!segment().MatchString(account) || account == ownAccount || len(account) > maxIDText) {
		return fmt.Errorf("the header %s holds no account id", r.AccountHeader)
	}
	return nil
}

var contentTypes = map[string]string{"form": "application/x-www-form-urlencoded", "json": "application/json"}

func (q *Request) readParameters(query string, body []byte) error {
	if len(body) > 0 {
		want := contentTypes[q.rail.Body]
		media, options, err := mime.ParseMediaType(q.header.Get("Content-Type"))
		if err != nil || media != want || !strings.EqualFold(cmp.Or(options["charset"], "utf-8"), "utf-8") {
			return fmt.Errorf("the body must be %s, in UTF-8", want)
		}
	}
	inQuery := members{}
	if err := readForm(query, inQuery); err != nil {
		return err
	}
	var err error
	if q.body = (members{}); q.rail.Body == "json" {
		q.query, q.inQuery, q.empty = writeForm(inQuery), inQuery, len(body) == 0
		err = q.readJSON(body)
	} else {
		err = readForm(string(body), q.body.(members))
	}
	for name, value := range inQuery {
		if child(q.body, name) != nil {
			return fmt.Errorf("the parameter %.60q is in both the query and the body", name)
		} else if q.rail.Body == "form" {
			q.body.(members)[name] = value
		}
	}
	if inQuery["_method"] != nil || child(q.body, "_method") != nil {
		return errors.New("the parameter _method is not allowed")
	}
	return err
}

func (q *Request) readJSON(body []byte) error {
	if q.body = (members{}); len(body) == 0 {
		return nil
	}
	if err := canon.Check(body, maxDepth); err != nil {
		return fmt.Errorf("the body: %w", err)
	}
	q.body, _ = decode(body)
	return nil
}

func (q *Request) checkListed() error {
	if !slices.ContainsFunc(q.rail.Routes, func(rt *Route) bool { _, ok := rt.matches(q.method, q.path); return ok }) {
		return q.unlisted("is not among the writes of the " + q.rail.Name + " rail")
	}
	return nil
}

func (q *Request) unlisted(why string) error {
	return fmt.Errorf("%w: %.20s %s %s", ErrUnlisted, q.method, q.path, why)
}

// findRoute sets the first route that fits.
func (q *Request) findRoute() error {
	for _, rt := range q.rail.Routes {
		var ok bool
		if q.scope.path, ok = rt.matches(q.method, q.path); !ok {
			continue
		}
		// Check the spelling even for a route that does not fit: a misspelt parameter may be the
		// reason why it does not.
		if err := q.checkSpelling(rt); err != nil {
			return err
		}
		if rt.When.holds(&q.scope) && rt.allows(q.body, q.rail.Ignored) {
			q.route, q.Mode = rt, rt.Mode
			break
		}
	}
	switch {
	case q.route == nil:
		return q.unlisted("is not allowed with these parameters")
	case q.Mode == refuse:
		return q.unlisted(strings.TrimSuffix("is refused: "+q.route.About, ": "))
	}
	for _, path := range q.route.Refused {
		if has(q.body, path) {
			return q.unlisted("is refused with the parameter " + path)
		}
	}
	return q.checkTagPlaces()
}

// checkSpelling refuses a request that has one of the parameters that the route
// reads in the query or in another letter case. Some servers would accept it there.
func (q *Request) checkSpelling(rt *Route) error {
	tag := cmp.Or(rt.Tag, &Tag{})
	for _, source := range append(rt.sources(), q.rail.keyOf(rt).At, tag.Key, tag.Ref) {
		if !inBody(source) || source == "" {
			continue
		}
		steps := strings.Split(source, ".")
		for i, step := range steps {
			holders, name := parents(q.body, strings.Join(steps[:i+1], "."))
			for given := range q.inQuery {
				if i == 0 && strings.EqualFold(given, name) {
					return fmt.Errorf("the parameter %s belongs in the body", step)
				}
			}
			for _, m := range holders {
				for given := range m {
					if given != name && strings.EqualFold(given, name) {
						return fmt.Errorf("the parameter %.60q must be spelled %s", given, name)
					}
				}
			}
		}
	}
	return nil
}

// checkTagPlaces keeps an agent from forging or wiping a tag. With either, a lookup
// would find the wrong payment, or call one missing that was made.
func (q *Request) checkTagPlaces() error {
	for _, rt := range q.rail.Routes {
		if rt.Tag == nil || rt.Tag.Shared || rt.Kind != q.route.Kind {
			continue
		}
		for _, path := range []string{rt.Tag.Key, rt.Tag.Ref} {
			if path != "" && path != q.rail.keyOf(rt).At && (has(q.body, path) || q.wipes(path)) {
				return fmt.Errorf("%s is Counterfoil's tag, which a request may neither set nor clear", path)
			}
		}
	}
	return nil
}

// wipes reports whether the request sets something above path to what is no object,
// as metadata="" does.
func (q *Request) wipes(path string) bool {
	i := strings.LastIndexByte(path, '.')
	return i >= 0 && slices.ContainsFunc(walk(q.body, path[:i]), func(v any) bool { _, ok := v.(members); return !ok })
}
