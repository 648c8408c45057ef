package auditor

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/counterfoil/counterfoil/internal/format/canon"
	"github.com/counterfoil/counterfoil/internal/money"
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
	write := func(title, indent string, lines []string) {
		if len(lines) == 0 {
			return
		}
		if b.WriteString("\n"); title != "" {
			b.WriteString(text.Safe(title) + ":\n")
		}
		for _, line := range lines {
			b.WriteString(strings.TrimRight(indent+text.Safe(line), " ") + "\n")
		}
	}
	writeSections := func(first bool) {
		for _, s := range r.sections {
			if s.first == first {
				write(s.title, "  ", s.lines)
			}
		}
	}
	b.WriteString(text.Safe(headline(r)) + "\n")
	if !r.sound {
		if r.lacksStart {
			b.WriteString("The file does not begin with the log's first receipt. If 'export --since' wrote it,\ngive the state that you saved last time with --resume.\n")
		}
		return b.String()
	}
	if r.Packet != nil {
		r.facts = packetFacts(r.Report)
	} else if r.facts == nil {
		r.facts = logFacts(r.Report)
	}
	writeSections(true)
	if x := r.exceptions; x != nil && x.Count > 0 {
		write(exceptionsTitle(x), "  ", exceptionLines(x))
	} else if x != nil && r.Packet == nil {
		r.facts = append(r.facts, "exceptions  none"+within(x.Filter))
	}
	write("", "  ", r.facts)
	writeSections(false)
	write("Not checked", "  - ", r.NotChecked)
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
	case r.Verdict == verify.Consistent && r.Error.Code == "trial_log":
		return "TRIAL: the receipts are signed by your key, but this log let every claim proceed"
	case r.Verdict == verify.Consistent:
		return "CONSISTENT, but not verified: no key was given, so anyone could have made this file"
	case r.Packet != nil:
		return fmt.Sprintf("VALID: a packet of %s about one action, signed by your key", count(r.Receipts, "receipt"))
	case r.tally != nil && r.tally.Gap() != "":
		return fmt.Sprintf("VALID: %s, signed by your key; but %s", count(r.Receipts, "receipt"), r.tally.Gap())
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
	if !r.HeldSince.IsZero() {
		fact("hold", "still on: the log may have forgotten actions since %s", canon.FormatTime(r.HeldSince))
	}
	if r.ClockStepsBack > 0 {
		fact("clock", "stepped back %s", count(r.ClockStepsBack, "time"))
	}
	for _, size := range r.Checkpoints {
		fact("checkpoint", "yours matches the first %s", count(size, "receipt"))
	}
	return facts
}

func packetFacts(r *verify.Report) (facts []string) {
	fact := func(name, value string) {
		if value != "" {
			facts = append(facts, fmt.Sprintf("%-16s %s", name, value))
		}
	}
	p, a := r.Packet, &r.Packet.Action
	fact("log", fmt.Sprintf("%s, at %s", r.Name, count(p.Size, "receipt")))
	fact("key", r.Key)
	fact("state", fmt.Sprintf("%s, by these receipts, as of %s", a.State, canon.FormatTime(r.Last)))
	fact("first claimed", canon.FormatTime(a.Created))
	if pay := a.Intent.Payment; pay != nil {
		fact("payment", money.Format(a.Amount(), pay.Currency))
		fact("payee", pay.Payee)
		fact("provider", pay.Provider)
		fact("confirmed", money.Format(a.Confirmed.Amount, cmp.Or(a.Confirmed.Currency, pay.Currency)))
	}
	for name := range strings.FieldsSeq(`action_ref agent_id action_type scope request_id idempotency_key provider_id tool tool_version
		inputs_digest args_digest result_digest decision policy_id policy_version mandate_id mandate_version agent_key review`) {
		fact(name, p.Summary[name])
	}
	fact("bodies checked", strings.Join(p.Bodies, ", "))
	for _, size := range r.Checkpoints {
		fact("checkpoint", "yours matches the first "+count(size, "receipt"))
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
