package auditor

import (
	"fmt"

	"github.com/counterfoil/counterfoil/internal/audit"
	"github.com/counterfoil/counterfoil/internal/audit/timeline"
	"github.com/counterfoil/counterfoil/internal/cli/shell"
	"github.com/counterfoil/counterfoil/internal/text"
)

func startStory(r *run) error {
	if err := shell.NotEmpty(r.Context, "show"); err != nil || !r.IsSet("show") {
		return err
	}
	search := r.audit.Search(r.String("show"))
	r.onEnd(func(res *result) error {
		stories, more, err := search.Stories(r.Context.Context)
		switch {
		case err != nil:
			return err
		case len(stories) == 0:
			return fmt.Errorf("--show: no action here has the action_ref, id or provider id %.100q", r.String("show"))
		}
		res.add("stories", stories, "")
		for i := range stories {
			res.addFirst("", nil, "Story", storyLines(&stories[i])...)
		}
		if more {
			res.NotChecked = append(res.NotChecked, fmt.Sprintf("further actions of that name: --show tells of %d at most", len(stories)))
		}
		return nil
	})
	return nil
}

func storyLines(s *audit.Story) []string {
	noBody := func(string) ([]byte, error) { return nil, nil } // an export has none
	told, _ := timeline.Tell(&s.Action, s.Receipts, timeline.When, noBody)
	var vouchers []string
	for _, v := range s.Vouchers {
		vouchers = append(vouchers, string(v))
	}
	if vouchers != nil {
		told.Intent = append(told.Intent, timeline.Fact{Name: "Vouched by", Value: text.Joined(", ", vouchers...)})
	}
	lines := told.Lines(&s.Action)
	if s.Earlier > 0 {
		lines = append(lines, fmt.Sprintf("and %s from before this part of the log", count(int64(s.Earlier), "receipt")))
	}
	return lines
}
