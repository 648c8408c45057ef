package main

import (
	"cmp"
	"fmt"
	"io"
	"strings"
	"time"
	"unicode"

	"github.com/urfave/cli/v2"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/internal/cli/shell"
	"github.com/counterfoil/counterfoil/internal/engine"
	"github.com/counterfoil/counterfoil/internal/text"
)

func eraseCommand() *cli.Command {
	return &cli.Command{
		Name:      "erase",
		Usage:     "remove arguments, results and free text for good",
		UsageText: "counterfoil erase [REF]... [--containing TEXT]... [FLAGS]",
		Description: `Erases what matches all that you give, signs a receipt for each, and prints
their refs. The receipts stay, and a retry is still SKIP. Older backups keep
what they hold. A REF may also be a request's fingerprint or a receipt's hash.

--containing finds a person: it picks what has any TEXT, as whole words, in
its arguments, results or reasons.

An action that is pending, or open with a signed payment, is left alone, and
the exit code is then 1. TIME is a date, or a span such as 90d back from now.

Examples:
  counterfoil erase --containing ana@example.com --containing Ruiz --dry-run
  counterfoil erase --scope customer/812 --code gdpr-17
  counterfoil erase --before 400d --dry-run`,
		Flags: []cli.Flag{
			&cli.StringSliceFlag{Name: "containing", Usage: "what holds this `TEXT`"},
			&cli.StringFlag{Name: "agent", Usage: "what the agent with this `NAME` claimed"},
			&cli.StringFlag{Name: "scope", Usage: "what was claimed on exactly this `THING`"},
			&cli.StringFlag{Name: "before", Usage: "what has had nothing added since `TIME`"},
			&cli.StringFlag{Name: "code", Usage: "a short cause, signed in clear for ever: a `WORD`"},
			&cli.BoolFlag{Name: "dry-run", Usage: "only print what would be erased"},
		},
		Action: eraseAction,
	}
}

var minutes = text.Pattern(`^[-+]?[\d.]+m$`)

func eraseAction(c *cli.Context) error {
	before, err := timeFlag(c, "before")
	if err = cmp.Or(notEmpty(c, "agent", "scope", "before"), err); err != nil {
		return err
	}
	what := engine.Erasure{Refs: c.Args().Slice(), Agent: c.String("agent"), Scope: c.String("scope"), Before: before,
		Code: c.String("code"), Actor: person(c), DryRun: c.Bool("dry-run")}
	phrases := c.StringSlice("containing")
	what.Matches, err = engine.Mentions(phrases)
	switch { // an erasure cannot be undone, so a likely mistake is refused
	case err != nil:
		return shell.Usage(c, "--containing %v", err)
	case len(what.Refs)+len(phrases) == 0 && what.Agent == "" && what.Scope == "" && before.IsZero():
		return shell.Usage(c, "say what to erase: REF, --containing, --agent, --scope or --before")
	case minutes().MatchString(c.String("before")):
		return shell.Usage(c, "--before %s would be minutes, not months; give days, such as 180d, or a date", c.String("before"))
	case before.After(time.Now()):
		return shell.Usage(c, "--before is in the future; for all up to now, give 0d")
	case strings.ContainsFunc(what.Code, unicode.IsSpace):
		return shell.Usage(c, "--code is one word, such as gdpr-17: it can never be erased")
	}
	var done engine.Erased
	err = report(c, func(log *chain.Log, w io.Writer) (err error) {
		done, err = (*engine.Log)(log).Erase(c.Context, what)
		for i := 0; i < len(done.Refs) && err == nil; i++ {
			_, err = fmt.Fprintln(w, done.Refs[i])
		}
		return err
	})
	if err != nil {
		return err
	}
	return tellErased(c, done)
}

func tellErased(c *cli.Context, done engine.Erased) error {
	if c.Bool("dry-run") {
		tell(c, "would erase: %d", len(done.Refs))
	} else {
		tell(c, "erased: %d", len(done.Refs))
	}
	if len(done.Refs)+len(done.Open) == 0 && c.IsSet("scope") {
		tell(c, "--scope takes one whole scope; to find a person's data in any, use --containing")
	}
	for _, ref := range done.Open {
		tell(c, "left alone, as it is still open: %s; settle it, and erase again", ref)
	}
	if len(done.Open) > 0 {
		return shell.Exit(1, nil)
	}
	return nil
}
