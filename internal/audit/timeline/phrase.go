package timeline

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/counterfoil/counterfoil/internal/text"
	"github.com/counterfoil/counterfoil/receipt"
)

// causes puts the codes of states into words.
var causes = map[string]string{
	"lease_ended":        "the lease ended with no outcome",
	"contradicted":       "both a success and a failure were reported",
	"overtaken":          "it succeeded after another action had taken its id",
	"second_effect":      "two different provider ids were reported",
	"shared_provider_id": "its provider id already confirms another action",
	"mismatched":         "the provider's record differs from what was meant",
	"missing":            "the provider has no record of it",
	"over_hold":          "more was confirmed than its mandate held for it",
	"restored":           "the log was restored, and may have forgotten an attempt",
	"stored_500":         "the provider failed part-way, and may still complete it",
	"other_amount":       "the provider holds another amount or currency",
	"other_payee":        "the provider paid someone else",
	"other_action":       "its provider id is tagged for another action",
	"refunded":           "it was refunded other than through this log",
	"charged_back":       "the payer has disputed the charge",
	"not_started":        "the command did not start",
	"signal":             "the command was interrupted",
}

// Cause puts the code of a state into words, if it is one of ours.
func Cause(code string) string {
	if exit, ok := strings.CutPrefix(code, "exit_"); ok {
		return "the command exited with code " + exit
	}
	return cmp.Or(causes[code], code)
}

// Meaning says what an action's state means for a retry.
func Meaning(a *receipt.Action, when Clock) string {
	switch a.State {
	case receipt.Succeeded:
		return "It is done, and a retry gets the recorded result."
	case receipt.Failed:
		return "Nothing took effect, so a retry will be allowed."
	case receipt.Pending:
		return fmt.Sprintf("It is under way. With no outcome by %s it becomes unknown.", when(a.Expires))
	case receipt.Disputed:
		return "Its records disagree, and retries are refused."
	}
	return "It may have taken effect, so retries are refused."
}

// Standing says whether a mandate can be drawn on: "active", or why not.
func Standing(a *receipt.Account, now time.Time) string {
	switch m := &a.Mandate; {
	case a.Revoked:
		return "revoked"
	case a.EndedBy != "":
		return "ended with " + a.EndedBy
	case now.Before(m.Starts):
		return "not started"
	case !m.Expires.IsZero() && !now.Before(m.Expires):
		return "expired"
	case m.Uses > 0 && a.Uses >= m.Uses, a.Left == "0":
		return "used up"
	}
	return "active"
}

// A Clock spells a time: [When] does for a terminal.
type Clock func(time.Time) string

var spelledByWhen = text.Pattern(`\b\d{4}-\d\d-\d\dT[\d:.]+Z`)

// Respell rewrites each time in a message with this clock. Use it only on messages that
// Counterfoil wrote, since a user's text must be shown as it is.
func (when Clock) Respell(message string) string {
	return spelledByWhen().ReplaceAllStringFunc(message, func(s string) string {
		if t, err := time.Parse(time.RFC3339, s); err == nil {
			return when(t)
		}
		return s
	})
}

// When returns a time to the second, in UTC.
func When(t time.Time) string { return t.UTC().Format(time.RFC3339) }

// Span returns a length of time in its two largest units, as in "3h 20m".
func Span(d time.Duration) string {
	switch s := int64(max(d, 0) / time.Second); {
	case s < 60:
		return fmt.Sprintf("%ds", s)
	case s < 3600:
		return fmt.Sprintf("%dm", s/60)
	case s < 86400:
		return strings.TrimSuffix(fmt.Sprintf("%dh %dm", s/3600, s%3600/60), " 0m")
	default:
		return strings.TrimSuffix(fmt.Sprintf("%dd %dh", s/86400, s%86400/3600), " 0h")
	}
}
