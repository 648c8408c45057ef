package ledger

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/counterfoil/counterfoil/internal/money"
	"github.com/counterfoil/counterfoil/internal/text"
	"github.com/counterfoil/counterfoil/receipt"
)

// maxArgs is how many characters of an action's arguments are shown.
const maxArgs = 240

var doubts = map[receipt.Status]string{
	receipt.Pending:  "under way: ",
	receipt.Unknown:  "may have taken effect: ",
	receipt.Disputed: "its records disagree: ",
}

// words puts an entry on one line, so that nothing in it can pass for another entry or a heading.
func (e Entry) words(args []byte, reader string) string {
	var b strings.Builder
	add := func(format, value string) {
		if value != "" {
			fmt.Fprintf(&b, format, value)
		}
	}
	fmt.Fprintf(&b, "%s%s on %s", doubts[e.State], e.Type, strconv.Quote(e.Scope))
	if reader != "" && e.Agent != reader {
		add(" by %q", e.Agent)
	}
	add(", id %q", e.ID)
	add(", %s", money.Format(e.Amount, e.Currency))
	add(" to %q", e.Payee)
	add(", of which %s was reversed", money.Format(e.ReversedAmount, e.Currency))
	if shown := fmt.Sprintf("%.*s", maxArgs, args); len(shown) < len(args) {
		add(", with %s…", shown)
	} else {
		add(", with %s", shown)
	}
	add(", reversing action %s", e.Reverses)
	add(", provider id %q", e.ProviderID)
	fmt.Fprintf(&b, " (%s, action %s)", e.Created.Format(time.RFC3339), e.Ref)
	return text.Safe(b.String())
}

func (l *Ledger) words() string {
	subject := "your latest actions"
	if l.Task != "" {
		subject = "task " + text.Safe(strconv.Quote(l.Task))
	}
	if len(l.Done)+len(l.Open)+len(l.Failed)+len(l.Reversed) == 0 {
		return "Ledger of " + subject + ": no action is recorded."
	}
	lines := []string{"Ledger of " + subject + "."}
	for _, part := range []struct {
		heading string
		entries []Entry
	}{
		{"Done. Do not do these again:", l.Done},
		{"Open. Do not send these again, in any form; wait or ask a person:", l.Open},
		{"Failed. These took no effect, and may be tried again:", l.Failed},
		{"Reversed. These were done and then undone; the same call will not run again, so one that is still needed must be a new action:", l.Reversed},
	} {
		if len(part.entries) > 0 {
			lines = append(lines, "", part.heading)
		}
		for _, e := range part.entries {
			lines = append(lines, "- "+e.Text)
		}
	}
	if l.More {
		lines = append(lines, "", "Older actions are left out, so one that is not listed may still have been done.")
	}
	return strings.Join(lines, "\n")
}
