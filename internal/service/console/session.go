package console

import (
	"cmp"
	"crypto/aes"
	"crypto/cipher"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/counterfoil/counterfoil/internal/format/canon"
	"github.com/counterfoil/counterfoil/internal/service"
	"github.com/counterfoil/counterfoil/internal/service/token"
	"github.com/counterfoil/counterfoil/internal/text"
)

const sessionLife = 12 * time.Hour

// cookieName differs among many logs, since a cookie left by a service of one log at the
// same host would be sent to each.
func (v *visit) cookieName() string {
	if v.base != "" {
		return service.LogCookie
	}
	return cookieName
}

const cookieName = "counterfoil_session"

// A session is who has logged in. No node stores it. The cookie holds the token's
// secret and a deadline, sealed under a key made from the token's line in the file.
// So it ends with the token, it is no use at the API, and the file alone cannot
// make one.
type session struct {
	Name string
	Role token.Role
	// Proof goes in each form. Only the cookie's holder can know it.
	Proof string
}

func sealOf(t *token.Token) (cipher.AEAD, error) {
	key := sha256.Sum256([]byte("counterfoil session v1\n" + t.Hash))
	block, err := aes.NewCipher(key[:])
	if err != nil {
		return nil, err
	}
	return cipher.NewGCMWithRandomNonce(block)
}

// handle finds a token again without naming its holder.
func handle(t *token.Token) string { return canon.Sum([]byte("counterfoil handle v1\n" + t.Hash))[:16] }

// find returns the operator's or auditor's token that matches, or nil.
func (v *visit) find(matches func(*token.Token) bool) (*token.Token, error) {
	tokens, err := token.Read(v.config.Tokens)
	for i := range tokens {
		if t := &tokens[i]; (t.Role == token.Operator || t.Role == token.Auditor) && matches(t) {
			return t, nil
		}
	}
	return nil, err
}

// resume returns the request's session, which has no name if there is none.
func (v *visit) resume() (none session, err error) {
	cookies := v.r.CookiesNamed(v.cookieName())
	if len(cookies) != 1 {
		return none, nil
	}
	id, encoded, _ := strings.Cut(cookies[0].Value, ".")
	t, err := v.find(func(t *token.Token) bool { return handle(t) == id })
	if t == nil {
		return none, err
	}
	seal, err := sealOf(t)
	if err != nil {
		return none, err
	}
	sealed, _ := base64.RawURLEncoding.DecodeString(encoded)
	plain, _ := seal.Open(nil, nil, sealed, nil)
	if len(plain) < 8 || token.Hash(string(plain[8:])) != t.Hash || v.Now.Unix() >= int64(binary.BigEndian.Uint64(plain)) {
		return none, nil
	}
	return session{t.Name, t.Role, canon.Sum([]byte("counterfoil form v1\n" + encoded))}, nil
}

// ownPath matches a path that no browser takes for another site.
var ownPath = text.Pattern(`^/([a-z?][!-\[\]-~]*)?$`)

func (v *visit) logIn() error {
	next, secret := v.r.PostFormValue("next"), strings.Trim(v.r.PostFormValue("token"), " \t\r\n\ufeff")
	if !ownPath().MatchString(next) {
		next = "/"
	}
	hash := token.Hash(secret)
	t, err := v.find(func(t *token.Token) bool { return t.Hash == hash })
	if err != nil {
		return err
	}
	if t == nil {
		v.Problem = "That is not an operator's or an auditor's token, or it has been revoked."
		return v.loginPage(next, v.Posted("kept"))
	}
	seal, err := sealOf(t)
	if err != nil {
		return err
	}
	plain := append(binary.BigEndian.AppendUint64(nil, uint64(v.Now.Add(sessionLife).Unix())), secret...)
	cookie := handle(t) + "." + base64.RawURLEncoding.EncodeToString(seal.Seal(nil, nil, plain, nil))
	v.setCookie(cookie, sessionLife)
	v.server.Logger.Info("logged in", "caller", t.Name, "remote", v.r.RemoteAddr)
	if kept, _ := url.ParseQuery(v.Posted("kept")); len(kept) > 0 {
		v.r.Header.Set("Cookie", v.cookieName()+"="+cookie)
		return v.showAgain(next, kept, refusal{http.StatusOK, "Your session had ended, so your form was not sent. Check it, and send it again."})
	}
	return v.redirect(next)
}

func (v *visit) logOut() error {
	v.setCookie("", -time.Second)
	return v.redirect("/")
}

// The cookie is Lax so that the link in a notification finds its reader logged in.
func (v *visit) setCookie(value string, life time.Duration) {
	secure := v.config.Secure || v.r.TLS != nil || strings.HasPrefix(v.r.Header.Get("Origin"), "https:")
	http.SetCookie(v.w, &http.Cookie{Name: v.cookieName(), Value: value, Path: cmp.Or(v.base, "/"), MaxAge: int(life / time.Second),
		HttpOnly: true, SameSite: http.SameSiteLaxMode, Secure: secure})
}

// loginPage carries the page to go on to, and any form that was being sent from there.
func (v *visit) loginPage(next, kept string) error {
	v.status = http.StatusUnauthorized
	return v.render("login", "Log in", struct{ Next, Kept string }{next, kept})
}
