package auditor

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/counterfoil/counterfoil/internal/audit"
	"github.com/counterfoil/counterfoil/internal/audit/timeline"
)

var exceptionExtension = extension{
	flags: func() []cli.Flag {
		return []cli.Flag{&cli.StringSliceFlag{Name: "fail-on", Usage: "exit with 1 on an exception with this `CODE`, or \"any\"; commas join codes"}}
	},
	help: `The report leads with the exceptions: what was legal, but needs a look. Their
codes are limit_loosened, no_mandate, differs, bad_refund, by_hand, odd_date
and looks_alike. --from, --to, --agent, --type and --currency choose what is
shown and written; the whole log is always verified.`,
	start: startExceptions,
}

func startExceptions(r *run) error {
	fatal, err := fatalCodes(r.StringSlice("fail-on"))
	if err != nil {
		return err
	}
	r.onEnd(func(res *result) (err error) {
		if err := r.checkAgent(); err != nil {
			return err
		}
		if res.exceptions, err = r.audit.Summarize(r.filter); err != nil {
			return err
		}
		var found []string
		for _, g := range res.exceptions.Groups {
			if fatal[g.Code] {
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

func fatalCodes(lists []string) (map[audit.Code]bool, error) {
	var known []string
	for _, kind := range audit.Kinds {
		known = append(known, string(kind.Code))
	}
	fatal := map[audit.Code]bool{}
	for _, list := range lists {
		for word := range strings.SplitSeq(list, ",") {
			word = strings.ReplaceAll(strings.ToLower(strings.TrimSpace(word)), "-", "_")
			if word != "any" && !slices.Contains(known, word) {
				return nil, fmt.Errorf("--fail-on takes any, %s; not %.40q", strings.Join(known, ", "), word)
			}
			for _, code := range known {
				fatal[audit.Code(code)] = fatal[audit.Code(code)] || word == "any" || word == code
			}
		}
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
			who := timeline.Joined(", ", timeline.Prefixed("by ", x.Actor), timeline.Prefixed("agent ", x.Agent))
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
		return fmt.Sprintf("%s in action %.12s%s", x.Moved(), x.Ref, timeline.Prefixed("; see action ", fmt.Sprintf("%.12s", x.Related)))
	case x.Until.IsZero():
		return x.Moved() + " under it; not taken back"
	}
	return fmt.Sprintf("%s under it; taken back after %s", x.Moved(), timeline.Span(x.Until.Sub(x.Time)))
}
