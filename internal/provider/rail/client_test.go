package rail_test

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/counterfoil/counterfoil/internal/provider/rail"
)

func connect(t *testing.T, name, secret string, handler http.HandlerFunc) (*rail.Client, *httptest.Server) {
	t.Helper()
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	c, err := load(t, name).Connect(server.URL, secret, nil)
	if err != nil {
		t.Fatal(err)
	}
	return c, server
}

func TestAWriteIsSentOnce(t *testing.T) {
	for line, body := range map[string]string{"POST /v1/payouts": "amount=5&currency=usd", "POST /v1/payment_intents/pi_1/cancel": ""} {
		var writes atomic.Int32
		c, server := connect(t, "stripe", "sk_secret", func(_ http.ResponseWriter, r *http.Request) {
			if r.Method != http.MethodPost {
				return
			}
			if writes.Add(1); r.Header.Get("Idempotency-Key") != proceed.IdempotencyKey || r.Header.Get("Content-Length") == "" {
				t.Errorf("%s has the headers %v", line, r.Header)
			}
			panic(http.ErrAbortHandler)
		})
		_, _ = c.Get(t.Context(), "", "/warm") // net/http resends only on a connection that it has used
		p, _ := mustRead(t, c.Rail, line, body).Prepare(proceed)
		reply, err := c.Send(t.Context(), p)
		if v := p.Sort(reply, err, 1); v.Status != "unknown" || writes.Load() != 1 {
			t.Errorf("%s is %s after %d sends", line, v.Status, writes.Load())
		}
		server.Close()
		reply, err = c.Send(t.Context(), p)
		if first, second := p.Sort(reply, err, 1), p.Sort(reply, err, 2); !errors.Is(err, rail.ErrNotSent) || first.Status != "failed" || second.Status != "unknown" {
			t.Errorf("with no connection (%v), a first send is %s and a second %s", err, first.Status, second.Status)
		}
	}
}

func TestTheCredentialGoesNowhereElse(t *testing.T) {
	c, _ := connect(t, "stripe", "sk_very_secret", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Echo", r.Header.Get("Authorization"))
		switch r.URL.Path {
		case "/moved":
			http.Redirect(w, r, "/followed", http.StatusTemporaryRedirect)
		case "/followed":
			t.Error("a redirect was followed")
		case "/wrong":
			http.Error(w, "Invalid API Key provided: sk_****cret", http.StatusUnauthorized)
		default:
			_, _ = fmt.Fprint(w, r.Header)
		}
	})
	for _, path := range []string{"/moved", "/wrong", "/echo"} {
		reply, err := c.Pass(t.Context(), mustRead(t, c.Rail, "GET "+path, "", "Authorization: Bearer agents_token", "Cookie: a=agents_cookie"))
		if err != nil {
			t.Fatal(err)
		}
		if all := fmt.Sprint(reply.Header, string(reply.Body)); strings.Contains(all, "cret") || strings.Contains(all, "agents_") || reply.Header.Get("Location") != "" {
			t.Errorf("%s gave %s", path, all)
		}
	}
	for _, address := range []string{"http://api.example", "https://user:password@api.example", "api.example"} {
		if _, err := c.Rail.Connect(address, "sk", nil); err == nil || strings.Contains(err.Error(), "api.example") {
			t.Errorf("%s: %v", address, err)
		}
	}
}

func TestAnAccessTokenIsKeptUntilItIsRefused(t *testing.T) {
	var issued, valid atomic.Int32
	c, _ := connect(t, shopFile, "id:secret", func(w http.ResponseWriter, r *http.Request) {
		if id, secret, _ := r.BasicAuth(); r.URL.Path == "/token" && id == "id" && secret == "secret" && r.FormValue("grant_type") == "client_credentials" {
			valid.Store(issued.Add(1))
			_, _ = fmt.Fprintf(w, `{"access_token":"t%d","expires_in":3600}`, valid.Load())
		} else if r.Header.Get("Authorization") != fmt.Sprint("Bearer t", valid.Load()) {
			w.WriteHeader(http.StatusUnauthorized)
		}
	})
	var statuses []int
	for i := range 4 {
		if i == 2 {
			valid.Store(0)
		}
		reply, err := c.Get(t.Context(), "", "/orders")
		if err != nil {
			t.Fatal(err)
		}
		statuses = append(statuses, reply.Status)
	}
	if got := fmt.Sprint(statuses, issued.Load()); got != "[200 200 401 200] 2" {
		t.Errorf("got %s", got)
	}
}
