package alert

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/internal/test/logtest"
	"github.com/counterfoil/counterfoil/receipt"
)

func TestEachEventIsToldOnce(t *testing.T) {
	log, sentFile := logtest.New(t), filepath.Join(t.TempDir(), "notified.txt")
	posts, outages := make(chan []byte, 10), make(chan bool, 10)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if len(outages) > 0 && <-outages {
			http.Error(w, "no such hook as "+r.URL.Path, http.StatusBadGateway)
			return
		}
		body, _ := io.ReadAll(r.Body)
		posts <- body
	}))
	defer server.Close()
	webhook, err := Webhook(server.URL + "/hooks/very-secret")
	logtest.Must(t, err)
	var n *Notifier
	var failures []string
	restart := func() {
		told, err := OpenSent(sentFile)
		logtest.Must(t, err)
		n = &Notifier{Channels: []Channel{webhook}, Told: told, Console: "https://console.example", Report: func(_ string, _ *Item, err error) {
			if err != nil {
				failures = append(failures, err.Error())
			}
		}}
	}
	expect := func(after time.Duration, kind string) (message map[string]string) {
		t.Helper()
		log.Advance(after)
		_, err := n.Round(t.Context(), log.Log)
		logtest.Must(t, err)
		if len(posts) > 0 {
			logtest.Must(t, json.Unmarshal(<-posts, &message))
		}
		if message["kind"] != kind || len(posts) > 0 {
			t.Fatalf("got %v and %d more, want %q", message, len(posts), kind)
		}
		return message
	}

	restart()
	in := logtest.Payment("<!channel> $(id)", "4200")
	claim := log.Expect(in, chain.Proceed)
	expect(0, "")
	lapse, link := expect(time.Hour, "unknown"), "https://console.example/actions/"+claim.Ref
	if lapse["link"] != link || lapse["scope"] != in.Scope || lapse["since"] != "2026-05-23T00:05:00Z" ||
		lapse["text"] != "A payment of $42.00 is unknown, and needs a person. "+link {
		t.Errorf("the message is %v", lapse)
	}
	late := log.Report(claim, receipt.Unknown)
	expect(time.Hour, "")
	restart()
	expect(time.Hour, "")

	// Another attempt is another event, though no round saw the gap between them.
	_, err = log.Resolve(t.Context(), late, chain.Outcome{Status: receipt.Failed, Reason: "not at the bank"})
	logtest.Must(t, err)
	claim = log.Expect(in, chain.Proceed)
	log.Report(claim, receipt.Unknown)
	outages <- true
	outages <- true
	expect(0, "")
	expect(firstRetry, "")
	expect(firstRetry, "")
	expect(firstRetry, "unknown")
	if len(failures) != 2 || !strings.Contains(failures[0], "502") || strings.Contains(failures[0], "very-secret") {
		t.Errorf("the failures are %q", failures)
	}

	log.Report(claim, receipt.Succeeded)
	log.Report(claim, receipt.Failed)
	n.After = time.Minute
	expect(time.Second, "")
	expect(time.Minute, "disputed")
	if data, _ := os.ReadFile(sentFile); strings.Count(string(data), "\n") != 1 {
		t.Errorf("the file keeps what no longer waits:\n%s", data)
	}
}

func TestSentSurvivesACrashAndSparesOtherFiles(t *testing.T) {
	path := filepath.Join(t.TempDir(), "file")
	logtest.Must(t, os.WriteFile(path, []byte("webhook 0a\r\ncomm"), 0o600))
	if l, err := OpenSent(path); err != nil || len(l.keys) != 1 || !l.keys["webhook 0a"] {
		t.Errorf("got %v, %v", l, err)
	}
	logtest.Must(t, os.WriteFile(path, []byte("{}\n"), 0o600))
	_, err := OpenSent(path)
	if data, _ := os.ReadFile(path); err == nil || string(data) != "{}\n" {
		t.Errorf("got %v, and the file holds %q", err, data)
	}
}
