package auditor

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/counterfoil/counterfoil/internal/audit"
	"github.com/counterfoil/counterfoil/internal/audit/timeline"
	"github.com/counterfoil/counterfoil/internal/cli/shell"
	"github.com/counterfoil/counterfoil/internal/money"
	"github.com/counterfoil/counterfoil/internal/text"
	"github.com/counterfoil/counterfoil/receipt"
)

func startExceptions(r *run) error {
	fatal, err := fatalCodes(shell.List(r.Context, "fail-on"))
	if err != nil {
		return err
	}
	r.onEnd(func(res *result) (err error) {
		if err := r.checkFilter(res); err != nil {
			return err
		}
		if res.exceptions, err = r.audit.Summarize(r.filter); err != nil {
			return err
		}
		var found []string
		for _, g := range res.exceptions.Groups {
			if slices.Contains(fatal, string(g.Code)) || slices.Contains(fatal, "any") {
				found = append(found, fmt.Sprintf("%d %s", g.Count, g.Code))
			}
		}
		if found != nil {
			res.fail("exceptions", "the receipts are in order, but --fail-on allows none of these exceptions: %s", strings.Join(found, ", "))
		}
		if res.Packet != nil {
			res.NotChecked = append(res.NotChecked, "the exceptions that involve mandates or other actions: only an export shows them")
		}
		return nil
	})
	return nil
}

func fatalCodes(words []string) (fatal []string, _ error) {
	var known []string
	for _, kind := range audit.Kinds {
		known = append(known, string(kind.Code))
	}
	for _, word := range words {
		if word = strings.ReplaceAll(strings.ToLower(word), "-", "_"); word != "any" && !slices.Contains(known, word) {
			return nil, fmt.Errorf("--fail-on takes any, %s; not %.40q", strings.Join(known, ", "), word)
		}
		fatal = append(fatal, word)
	}
	return fatal, nil
}

func exceptionsTitle(s *audit.Summary) string {
	return fmt.Sprintf("Exceptions (%d%s)", s.Count, within(s.Filter))
}

func exceptionLines(s *audit.Summary) (lines []string) {
	for _, g := range s.Groups {
		lines = append(lines, fmt.Sprintf("%s (%d): %s", g.Code, g.Count, g.Title))
		for _, x := range g.First[:min(len(g.First), listedInText)] {
			who := text.Joined(", ", text.Prefixed("by ", x.Actor), text.Prefixed("agent ", x.Agent))
			lines = append(lines, fmt.Sprintf("  %s  receipt %d, %s", timeline.When(x.Time), x.Seq, cmp.Or(who, "no actor named")),
				"    "+x.Detail, "    "+describeMoney(x))
		}
		if more := g.Count - listedInText; more > 0 {
			lines = append(lines, fmt.Sprintf("  and %d more, which --tables lists", more))
		}
	}
	return lines
}

func describeMoney(x *audit.Exception) string {
	switch {
	case x.Ref != "":
		return fmt.Sprintf("%s in action %.12s%s", x.Moved(), x.Ref, text.Prefixed("; see action ", fmt.Sprintf("%.12s", x.Related)))
	case x.Until.IsZero():
		return x.Moved() + " under it; not taken back"
	}
	return fmt.Sprintf("%s under it; taken back after %s", x.Moved(), timeline.Span(x.Until.Sub(x.Time)))
}

func startStrict(r *run) error {
	if !r.Bool("strict") {
		return nil
	}
	type open struct {
		Ref   string         `json:"action_ref"`
		State receipt.Status `json:"state"`
		about string
	}
	var found list[open]
	byState := map[receipt.Status]int64{}
	r.onAction(func(a *receipt.Action) {
		if a.State != receipt.Succeeded && a.State != receipt.Failed {
			byState[a.State]++
			dated := r.audit.Date(a)
			found.add(open{a.Ref, a.State, text.Joined("  ", timeline.When(dated.Time), money.Format(dated.Money()),
				fmt.Sprintf("(%.40s, %.40s)", a.Intent.Agent, a.Intent.Scope))})
		}
	})
	r.onEnd(func(res *result) error {
		found.report(res, "open_actions", "Open", func(o open) string { return fmt.Sprintf("%-8s  %s  %s", o.State, o.Ref, o.about) })
		if found.Count > 0 {
			res.fail("open_actions", "the receipts are in order, but --strict allows no open action, and found %s", actions(byState))
		}
		return nil
	})
	return nil
}
