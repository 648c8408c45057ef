package console

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"unicode/utf8"
)

// longestReason is in characters.
const longestReason = 10_000

// Field returns a field of the query, and Posted one of a form: a link must not
// be able to fill in a decision.
func (v *visit) Field(name string) string  { return strings.TrimSpace(v.r.URL.Query().Get(name)) }
func (v *visit) Posted(name string) string { return strings.TrimSpace(v.r.PostForm.Get(name)) }

// reason returns the form's reason as it was typed: a browser sends each line break as CR LF.
func (v *visit) reason() (string, error) {
	reason := strings.ToValidUTF8(strings.ReplaceAll(v.Posted("reason"), "\r\n", "\n"), "\uFFFD")
	if n := utf8.RuneCountInString(reason); n > longestReason {
		return "", refusal{http.StatusBadRequest, fmt.Sprintf("The reason has %s characters, and the limit is %s. Nothing was recorded.", count(n), count(longestReason))}
	}
	return reason, nil
}

// pageOf returns the address of the page that has the form which is sent to u.
func pageOf(u *url.URL) string {
	page := *u
	for _, verb := range []string{"/resolve", "/ask", "/logout"} {
		page.Path = strings.TrimSuffix(page.Path, verb)
	}
	return page.RequestURI()
}

// typed returns what a form holds, without its proof.
func (v *visit) typed() url.Values {
	v.r.PostForm.Del("proof")
	return v.r.PostForm
}

// whyAgain is the key of the refusal that a page is shown again with.
type whyAgain struct{}

// showAgain shows a page with its form filled in as it was sent. It records nothing: the
// person sees how things stand now, and sends the form again.
func (v *visit) showAgain(address string, typed url.Values, why refusal) (err error) {
	r := v.r.Clone(context.WithValue(v.ctx, whyAgain{}, why))
	r.Method, r.Body, r.Form, r.PostForm = http.MethodGet, http.NoBody, nil, typed
	if r.URL, err = url.ParseRequestURI(address); err != nil {
		return why
	}
	v.pages.ServeHTTP(v.w, r)
	return nil
}
