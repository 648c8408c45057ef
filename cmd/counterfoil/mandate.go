package main

import (
	"cmp"
	"fmt"
	"io"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/internal/audit/timeline"
	"github.com/counterfoil/counterfoil/internal/cli/shell"
	"github.com/counterfoil/counterfoil/internal/money"
	"github.com/counterfoil/counterfoil/internal/text"
	"github.com/counterfoil/counterfoil/receipt"
)

func mandateCommand() *cli.Command {
	return &cli.Command{
		Name:      "mandate",
		Usage:     "limit what an agent may do",
		UsageText: "counterfoil mandate COMMAND [FLAGS]",
		Description: `A mandate grants one agent limits to act within. Once an agent has had
one, each new action of that sort needs one, so expiry never means freedom.

Example:
  counterfoil mandate issue --agent billing --currency USD --budget 50000
  counterfoil mandate list`,
		Subcommands: []*cli.Command{
			mandateDelegateCommand(),
			mandateImportCommand(),
			mandateIssueCommand(),
			mandateListCommand(),
			controlCommand("release", "AGENT", "let an agent act without a mandate again", ""),
			controlCommand("require", "", "demand a mandate of every agent", "waive"),
			controlCommand("revoke", "ID", "end it and all below it; its agent still needs one", ""),
			mandateTrustCommand(),
		},
	}
}

func mandateListCommand() *cli.Command {
	return &cli.Command{
		Name:      "list",
		Usage:     "list mandates, with what is spent, held and left",
		UsageText: "counterfoil mandate list [--agent NAME] [--json]",
		Flags: []cli.Flag{
			&cli.StringFlag{Name: "agent", Usage: "only those of the agent `NAME`"},
			&cli.BoolFlag{Name: "json", Usage: "print a JSON array, with every limit"},
		},
		Action: listMandates,
	}
}

func listMandates(c *cli.Context) error {
	if err := cmp.Or(operands(c), notEmpty(c, "agent")); err != nil {
		return err
	}
	return report(c, func(log *chain.Log, w io.Writer) error {
		accounts := []receipt.Account{}
		for account, err := range log.Mandates(c.Context) {
			if err != nil {
				return err
			}
			if agent := account.Mandate.Agent; cmp.Or(c.String("agent"), agent) == agent {
				accounts = append(accounts, account)
			}
		}
		switch {
		case c.Bool("json"):
			return shell.JSON(w, accounts)
		case len(accounts) == 0:
			tell(c, "no mandates found")
			return nil
		}
		return writeAccounts(w, accounts)
	})
}

func writeAccounts(w io.Writer, accounts []receipt.Account) error {
	table := newTable(w)
	_, _ = fmt.Fprintln(table, "MANDATE\tVERSION\tAGENT\tSTATE\tBUDGET\tSPENT\tHELD\tLEFT\tUSES\tEXPIRES\tPARENT")
	for _, a := range accounts {
		m, uses, expires := &a.Mandate, fmt.Sprint(a.Uses), "-"
		sum := func(amount string) string {
			if m.Currency == "" {
				return "-"
			}
			return cell(money.Format(amount, m.Currency))
		}
		if m.Uses > 0 {
			uses += fmt.Sprint(" of ", m.Uses)
		}
		if !m.Expires.IsZero() {
			expires = when(m.Expires)
		}
		_, _ = fmt.Fprintf(table, "%s\t%d\t%s\t%s\t%s\t%s\t%s\t%s\t%s\t%s\t%s\n", text.Safe(m.ID), m.Version, cell(m.Agent),
			timeline.Standing(&a, time.Now()), sum(a.Budget), sum(a.Spent), sum(a.Held), sum(a.Left), uses, expires, cell(m.Parent))
	}
	return table.Flush()
}
