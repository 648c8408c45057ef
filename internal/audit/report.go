package audit

import (
	"fmt"
	"strings"

	"github.com/counterfoil/counterfoil/internal/canon"
	"github.com/counterfoil/counterfoil/internal/text"
	"github.com/counterfoil/counterfoil/receipt"
	"github.com/counterfoil/counterfoil/verify"
)

// describe writes a report for a person. It is empty if there is no result.
func describe(r *verify.Report) string {
	var b strings.Builder
	line := func(format string, args ...any) { b.WriteString(text.Safe(fmt.Sprintf(format, args...)) + "\n") }
	switch r.Verdict {
	case verify.Unchecked:
		return ""
	case verify.Invalid:
		line("INVALID at line %d (%s): %s", r.Error.Line, r.Error.Code, r.Error.Cause)
		return b.String()
	case verify.Consistent:
		line("CONSISTENT, but not verified: no key was given, so anyone could have made this export")
	case verify.Valid:
		line("VALID: %s, signed by your key", count(r.Receipts, "receipt"))
	}
	line("")
	line("  log         %s", r.Name)
	line("  key         %s", r.Key)
	line("  receipts    %d, from %s to %s", r.Receipts, canon.FormatTime(r.First), canon.FormatTime(r.Last))
	line("  actions     %s", actions(r.Actions))
	line("  replays     %d (retries that got the recorded result)", r.Replays)
	line("  refusals    %d", r.Refusals)
	if r.ClockStepsBack > 0 {
		line("  clock       stepped back %s", count(r.ClockStepsBack, "time"))
	}
	for _, size := range r.Checkpoints {
		line("  checkpoint  yours matches the first %s", count(size, "receipt"))
	}
	line("")
	line("Not checked:")
	for _, gap := range r.NotChecked {
		line("  - %s", gap)
	}
	return b.String()
}

func actions(byState map[receipt.Status]int64) string {
	var total int64
	var parts []string
	for _, state := range []receipt.Status{receipt.Succeeded, receipt.Failed, receipt.Pending, receipt.Unknown, receipt.Disputed} {
		if n := byState[state]; n > 0 {
			total, parts = total+n, append(parts, fmt.Sprintf("%d %s", n, state))
		}
	}
	if total == 0 {
		return "0"
	}
	return fmt.Sprintf("%d: %s", total, strings.Join(parts, ", "))
}

func count(n int64, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
