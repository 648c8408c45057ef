package auditor

import (
	"fmt"

	"github.com/urfave/cli/v2"

	"github.com/counterfoil/counterfoil/receipt"
)

var strictExtension = extension{
	flags: func() []cli.Flag {
		return []cli.Flag{&cli.BoolFlag{Name: "strict", Usage: "fail if an action is open"}}
	},
	help:  "--strict fails a file with an action that is pending, unknown or disputed.",
	start: startStrict,
}

func startStrict(r *run) error {
	if !r.Bool("strict") {
		return nil
	}
	type open struct {
		Ref   string         `json:"action_ref"`
		State receipt.Status `json:"state"`
	}
	var found list[open]
	byState := map[receipt.Status]int64{}
	r.onAction(func(a *receipt.Action) {
		if a.State != receipt.Succeeded && a.State != receipt.Failed {
			byState[a.State]++
			found.add(open{a.Ref, a.State})
		}
	})
	r.onEnd(func(res *result) error {
		found.report(res, "open_actions", "Open", func(o open) string { return fmt.Sprintf("%-8s  %s", o.State, o.Ref) })
		if found.Count > 0 {
			res.fail("open_actions", "the receipts are in order, but --strict allows no open action, and found %s", actions(byState))
		}
		return nil
	})
	return nil
}
