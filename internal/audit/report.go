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
func describe(r *result) string {
	if r.Verdict == verify.Unchecked {
		return ""
	}
	var b strings.Builder
	list := func(title, indent string, lines []string) {
		if len(lines) == 0 {
			return
		}
		if b.WriteString("\n"); title != "" {
			b.WriteString(text.Safe(title) + ":\n")
		}
		for _, line := range lines {
			b.WriteString(indent + text.Safe(line) + "\n")
		}
	}
	b.WriteString(text.Safe(headline(r)) + "\n")
	if !r.sound {
		return b.String()
	}
	if r.facts == nil {
		r.facts = logFacts(r.Report)
	}
	list("", "  ", r.facts)
	for _, s := range r.sections {
		list(s.title, "  ", s.lines)
	}
	list("Not checked", "  - ", r.NotChecked)
	return b.String()
}

func headline(r *result) string {
	switch {
	case r.Verdict == verify.Invalid && r.Error.Line == 0:
		return fmt.Sprintf("INVALID (%s): %s", r.Error.Code, r.Error.Cause)
	case r.Verdict == verify.Invalid:
		return fmt.Sprintf("INVALID at line %d (%s): %s", r.Error.Line, r.Error.Code, r.Error.Cause)
	case r.headline != "":
		return r.headline
	case r.Verdict == verify.Consistent:
		return "CONSISTENT, but not verified: no key was given, so anyone could have made this export"
	}
	return fmt.Sprintf("VALID: %s, signed by your key", count(r.Receipts, "receipt"))
}

func logFacts(r *verify.Report) (facts []string) {
	fact := func(name, format string, args ...any) {
		facts = append(facts, fmt.Sprintf("%-11s %s", name, fmt.Sprintf(format, args...)))
	}
	fact("log", "%s", r.Name)
	fact("key", "%s", r.Key)
	fact("receipts", "%d, from %s to %s", r.Receipts, canon.FormatTime(r.First), canon.FormatTime(r.Last))
	fact("actions", "%s", actions(r.Actions))
	fact("replays", "%d (retries that got the recorded result)", r.Replays)
	fact("refusals", "%d", r.Refusals)
	if r.ClockStepsBack > 0 {
		fact("clock", "stepped back %s", count(r.ClockStepsBack, "time"))
	}
	for _, size := range r.Checkpoints {
		fact("checkpoint", "yours matches the first %s", count(size, "receipt"))
	}
	return facts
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
