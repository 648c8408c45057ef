package alert

import (
	"fmt"
	"strings"

	"github.com/counterfoil/counterfoil/internal/audit/timeline"
	"github.com/counterfoil/counterfoil/internal/money"
	"github.com/counterfoil/counterfoil/internal/text"
)

// A message tells of one item. As JSON it is what a webhook or a command gets.
type message struct {
	*Item
	Log  string `json:"log"`
	Link string `json:"link"`
	Text string `json:"text"`
}

type object = map[string]any

func newMessage(item *Item, log, console string) *message {
	m := &message{Item: item, Log: log, Link: console + item.Path()}
	m.Text = m.headline() + " " + m.Link
	return m
}

// headline holds no word of an agent's, since chat programs read markup in it.
func (m *message) headline() string {
	const longestAmount = 40
	what := "An action"
	if _, known := money.Decimals(m.Currency); known && m.Amount != "" && len(m.Amount) <= longestAmount {
		what = "A payment of " + money.Format(m.Amount, m.Currency)
	} else if m.Currency != "" {
		what = "A payment"
	}
	if m.Kind == Approval {
		return what + " waits for approval."
	}
	return fmt.Sprintf("%s is %s, and needs a person.", what, m.Kind)
}

// longestFact keeps a message within every service's limits, however its facts are
// escaped. The tightest are Discord's: 1,024 for a field, and 6,000 for them all.
const longestFact = 150

// facts are the agent's own words, each on one line. A shape must keep them from being read as markup.
func (m *message) facts() []timeline.Fact {
	facts := timeline.Pairs("Agent", m.Agent, "Type", m.Type, "Scope", m.Scope, "Payee", m.Payee, "Cause", m.Cause, "Log", m.Log)
	for i, f := range facts {
		facts[i].Value = text.Shorten(text.Safe(f.Value), longestFact)
	}
	return facts
}

// slackEscapes are the three characters from which Slack makes mentions and links.
var slackEscapes = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;")

func (m *message) forSlack() any {
	var fields []object
	for _, f := range m.facts() {
		fields = append(fields, object{"type": "plain_text", "emoji": false, "text": f.Name + ": " + slackEscapes.Replace(f.Value)})
	}
	lead := fmt.Sprintf("%s <%s|Open it>", m.headline(), slackEscapes.Replace(m.Link))
	return object{"text": lead, "unfurl_links": false, "blocks": []object{
		{"type": "section", "text": object{"type": "mrkdwn", "verbatim": true, "text": lead}},
		{"type": "section", "fields": fields},
	}}
}

// forDiscord puts each fact in a code span, where nothing is markup but the backtick that ends it.
func (m *message) forDiscord() any {
	var fields []object
	for _, f := range m.facts() {
		fields = append(fields, object{"name": f.Name, "value": "` " + strings.ReplaceAll(f.Value, "`", `\x60`) + " `", "inline": true})
	}
	return object{
		"content":          m.headline() + " <" + m.Link + ">", // the brackets ask for no preview
		"allowed_mentions": object{"parse": []string{}},
		"embeds":           []object{{"fields": fields, "timestamp": timeline.When(m.Since)}},
	}
}

func (m *message) forPagerDuty() object {
	details := object{}
	for _, f := range m.facts() {
		details[f.Name] = f.Value
	}
	severity := "error"
	if m.Kind == Approval {
		severity = "warning"
	}
	return object{
		"event_action": "trigger",
		"dedup_key":    m.ID,
		"client":       "Counterfoil",
		"client_url":   m.Link,
		"links":        []object{{"href": m.Link, "text": "Open it in the console"}},
		"payload": object{"summary": m.headline(), "source": text.Shorten(text.Safe(m.Log), longestFact), "severity": severity,
			"timestamp": timeline.When(m.Since), "class": m.Kind, "custom_details": details},
	}
}
