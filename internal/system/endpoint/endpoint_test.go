package endpoint

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

func TestCredentialsStayOut(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		user, password, _ := r.BasicAuth()
		_, _ = fmt.Fprintln(w, "denied:", user, password, r.URL, r.URL.Query().Get("key"))
	}))
	e, err := Parse(strings.Replace(server.URL, "//", "//SECRETu:SECRETp@", 1) + "/v2/SECRET-path?key=SECRET%2Bq\r\n")
	if err != nil {
		t.Fatal(err)
	}
	_, reply, err := e.Post(t.Context(), "more", "text/plain", nil, 1<<10)
	if err != nil || strings.Count(string(reply), "SECRET") != 5 {
		t.Fatalf("the server got %s, %v", reply, err)
	}
	server.Close()
	_, _, down := e.Post(t.Context(), "", "text/plain", nil, 1<<10)
	_, malformed := Parse("htp://host/SECRET")
	if said := fmt.Sprint(e, e.Quote(string(reply)), down, malformed); down == nil || malformed == nil || strings.Contains(said, "SECRET") {
		t.Error(said)
	}
}

func TestRedirectsAndLongRepliesAreNotTaken(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/moved" {
			http.Redirect(w, r, "/long", http.StatusTemporaryRedirect)
			return
		}
		_, _ = w.Write(make([]byte, 2<<10))
	}))
	defer server.Close()
	e, _ := Parse(server.URL)
	if status, _, err := e.Post(t.Context(), "moved", "text/plain", nil, 1<<10); status != http.StatusTemporaryRedirect {
		t.Errorf("a redirect gave %d, %v", status, err)
	}
	if _, _, err := e.Post(t.Context(), "long", "text/plain", nil, 1<<10); err == nil || !strings.Contains(err.Error(), "1 KiB") {
		t.Errorf("a long reply gave %v", err)
	}
}
