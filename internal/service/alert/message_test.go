package alert

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/internal/test/logtest"
	"github.com/counterfoil/counterfoil/receipt"
)

// receiver stands in for a service, and keeps what it is sent while it is up.
type receiver[T any] struct {
	url, query string
	down       bool
	got        []T
}

func receive[T any](t *testing.T) *receiver[T] {
	r := &receiver[T]{}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		var body T
		if err := json.NewDecoder(req.Body).Decode(&body); err != nil || r.down || req.Header.Get("Content-Type") != "application/json" {
			http.Error(w, "refused for the key "+routingKey, http.StatusTooManyRequests)
			return
		}
		r.got, r.query = append(r.got, body), req.URL.RawQuery
		w.WriteHeader(http.StatusAccepted)
	}))
	t.Cleanup(server.Close)
	r.url = server.URL
	return r
}

const routingKey = "0123456789abcdef0123456789abcdef"

// hostileLog has one unknown payment, whose words are markup in each service and past each one's limits.
func hostileLog(t *testing.T) (*logtest.Log, receipt.Action) {
	log := logtest.New(t)
	in := logtest.Payment("<!channel> @everyone <@1> `[pay](https://x.example)`\n# big", "4200")
	in.Agent, in.Type, in.Payment.Payee = strings.Repeat("`", 4000), strings.Repeat("&", 4000), strings.Repeat("\u202e", 1000)
	return log, log.Report(log.Expect(in, chain.Proceed), receipt.Unknown)
}

// notify runs one round of a notifier that has just started, and returns its failures.
func notify(t *testing.T, log *logtest.Log, channel Channel) (failures string) {
	told, err := OpenSent(filepath.Join(filepath.Dir(log.Dir), "notified.txt"))
	logtest.Must(t, err)
	n := &Notifier{Channels: []Channel{channel}, Told: told, Console: "https://console.example", Report: func(_ string, _ *Item, err error) {
		if err != nil {
			failures += err.Error()
		}
	}}
	_, err = n.Round(t.Context(), log.Log)
	logtest.Must(t, err)
	return failures
}

func TestSlackGetsAnAgentsWordsAsPlainText(t *testing.T) {
	type words struct{ Type, Text string }
	slack := receive[struct {
		Text   string
		Blocks []struct {
			Text   words
			Fields []words
		}
	}](t)
	log, a := hostileLog(t)
	channel, err := Slack(slack.url)
	logtest.Must(t, err)
	notify(t, log, channel)
	notify(t, log, channel)
	want := "A payment of $42.00 is unknown, and needs a person. <https://console.example/actions/" + a.Ref + "|Open it>"
	if len(slack.got) != 1 || slack.got[0].Text != want || slack.got[0].Blocks[0].Text.Text != want {
		t.Fatalf("got %+v", slack.got)
	}
	fields := slack.got[0].Blocks[1].Fields
	for _, f := range fields {
		if f.Type != "plain_text" || strings.ContainsAny(f.Text, "<>\n\u202e") || len(f.Text) > 2000 {
			t.Errorf("a field is %+v", f)
		}
	}
	if !strings.HasPrefix(fields[2].Text, "Scope: &lt;!channel&gt;") {
		t.Errorf("the scope is %q", fields[2].Text)
	}
}

func TestDiscordGetsAnAgentsWordsAsCode(t *testing.T) {
	discord := receive[struct {
		Content  string
		Mentions struct{ Parse []string } `json:"allowed_mentions"`
		Embeds   []struct {
			Fields []struct{ Name, Value string }
		}
	}](t)
	log, a := hostileLog(t)
	channel, err := Discord(discord.url + "?thread_id=7")
	logtest.Must(t, err)
	notify(t, log, channel)
	m := discord.got[0]
	if m.Mentions.Parse == nil || len(m.Mentions.Parse) > 0 || discord.query != "thread_id=7&wait=true" ||
		m.Content != "A payment of $42.00 is unknown, and needs a person. <https://console.example/actions/"+a.Ref+">" || len(m.Embeds[0].Fields) != 5 {
		t.Errorf("got %+v with the query %s", m, discord.query)
	}
	for _, f := range m.Embeds[0].Fields {
		inside := f.Value[1 : len(f.Value)-1]
		if f.Value != "`"+inside+"`" || strings.ContainsAny(inside, "`\n") || utf8.RuneCountInString(f.Value) > 950 {
			t.Errorf("a field is %+v", f)
		}
	}
}

func TestPagerDutyAlertEndsWithItsItem(t *testing.T) {
	pager := receive[struct {
		Key     string `json:"routing_key"`
		Action  string `json:"event_action"`
		ID      string `json:"dedup_key"`
		Payload struct{ Summary, Source, Severity string }
	}](t)
	if _, err := PagerDuty(pager.url, "https://example.com/a-url-by-mistake"); err == nil {
		t.Error("a URL passed for a key")
	}
	channel, err := PagerDuty(pager.url, routingKey+"\n")
	logtest.Must(t, err)
	log, a := hostileLog(t)
	notify(t, log, channel)
	notify(t, log, channel)
	if len(pager.got) != 1 {
		t.Fatalf("got %+v", pager.got)
	}
	opened := pager.got[0]
	if p := opened.Payload; opened.Key != routingKey || opened.Action != "trigger" || p.Summary != "A payment of $42.00 is unknown, and needs a person." || p.Source == "" || p.Severity != "error" {
		t.Errorf("got %+v", opened)
	}
	_, err = log.Resolve(t.Context(), a, chain.Outcome{Status: receipt.Succeeded, Reason: "seen"})
	logtest.Must(t, err)
	pager.down = true
	if failure := notify(t, log, channel); !strings.Contains(failure, "429") || strings.Contains(failure, routingKey) {
		t.Errorf("the failure is %q", failure)
	}
	pager.down = false
	log.Advance(time.Minute)
	notify(t, log, channel)
	notify(t, log, channel)
	if len(pager.got) != 2 || pager.got[1].Action != "resolve" || pager.got[1].ID != opened.ID || pager.got[1].Key != routingKey {
		t.Errorf("got %+v", pager.got)
	}
}
