package timeline

import (
	"fmt"

	"github.com/counterfoil/counterfoil/receipt"
)

// Lines lays an action's timeline out for a terminal. The caller must escape each line.
func (t Timeline) Lines(a *receipt.Action) (lines []string) {
	field := func(name, value string) { lines = append(lines, fmt.Sprintf("%-11s%s", name, value)) }
	field("Action", a.Ref)
	field("State", Joined(": ", string(a.State), Cause(a.Code)))
	for _, fact := range t.Intent {
		field(fact.Name, fact.Value)
	}
	field("Revision", a.Revision)
	lines = append(lines, "")
	for _, e := range t.Events {
		lines = append(lines, fmt.Sprintf("%s  %s (%s)", When(e.Time), e.What, Joined(", ", fmt.Sprint("receipt ", e.Seq), Prefixed("by ", e.Actor))))
		for _, fact := range e.Details {
			lines = append(lines, fmt.Sprintf("    %-13s%s", fact.Name, fact.Value))
		}
	}
	return lines
}
