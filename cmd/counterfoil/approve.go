package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"text/tabwriter"

	"github.com/urfave/cli/v2"
	"golang.org/x/term"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/internal/audit/timeline"
	"github.com/counterfoil/counterfoil/internal/cli/shell"
	"github.com/counterfoil/counterfoil/internal/engine"
	"github.com/counterfoil/counterfoil/internal/text"
	"github.com/counterfoil/counterfoil/receipt"
)

func decisionCommand(name, usage string, status receipt.Status) *cli.Command {
	return &cli.Command{
		Name: name, Usage: usage,
		UsageText: "counterfoil " + name + " [REQUEST [--key FILE]] [FLAGS]",
		Description: `With no REQUEST, lists those that wait. With one, shows its payment and
arguments; with --key too, signs your decision, after asking on a terminal.
The decision covers that one intent, until it expires.

Example:
  counterfoil ` + name + ` "$request" --key cfo.pem`,
		Flags: []cli.Flag{
			&cli.StringFlag{Name: "key", Usage: "the approver's private key `FILE`"},
			&cli.StringFlag{Name: "expires", Value: "24h", Usage: "the `TIME` at which, or span after which, it runs out"},
			&cli.StringFlag{Name: "reason", Usage: "why, in free `TEXT`"},
			&cli.BoolFlag{Name: "yes", Usage: "do not ask first"},
			&cli.BoolFlag{Name: "json", Usage: "list as a JSON array"},
		},
		Action: func(c *cli.Context) error {
			if c.NArg() == 0 && !c.IsSet("key") {
				return report(c, func(log *chain.Log, w io.Writer) error { return listRequests(c, log, w) })
			}
			return decide(c, status)
		},
	}
}

func listRequests(c *cli.Context, log *chain.Log, w io.Writer) error {
	requests, err := log.Requests(c.Context)
	switch {
	case err != nil:
		return err
	case c.Bool("json"):
		return shell.JSON(w, append([]receipt.Request{}, requests...))
	case len(requests) == 0:
		tell(c, "nothing waits for approval")
		return nil
	}
	table := newTable(w)
	_, _ = fmt.Fprintln(table, "REQUEST\tASKED\tPAYMENT\tAGENT\tTYPE\tSCOPE")
	for _, r := range requests {
		_, _ = fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\t%s\n", r.ID, when(r.Time), cell(asked(&r)), cell(r.Intent.Agent), cell(r.Intent.Type), cell(r.Intent.Scope))
	}
	return table.Flush()
}

func asked(r *receipt.Request) string {
	if r.Intent.Payment == nil {
		return ""
	}
	return timeline.Asked(r) + " to " + cmp.Or(r.Intent.Payment.Payee, "an unnamed payee")
}

func decide(c *cli.Context, status receipt.Status) error {
	expires, err := futureFlag(c, "expires")
	if err = cmp.Or(operands(c, "REQUEST"), notEmpty(c, "key", "expires"), err); err != nil {
		return err
	}
	var request receipt.Request
	err = report(c, func(log *chain.Log, w io.Writer) (err error) {
		if request, err = (*engine.Log)(log).Request(c.Context, folded(c.Args().First())); err != nil {
			return err
		}
		args, err := log.Body(c.Context, request.Fingerprint, request.Intent.ArgsDigest)
		if err = cmp.Or(err, writeRequest(w, &request, args)); err != nil || request.BlockedBy == "" {
			return err
		}
		return writeLookAlike(c, log, w, &request)
	})
	if err != nil {
		return err
	}
	if !c.IsSet("key") {
		return shell.Usage(c, "nothing was signed; to %s it, add --key", c.Command.Name)
	}
	approver, err := shell.PrivateKey(c, "key")
	if err != nil {
		return err
	}
	if !c.Bool("yes") && term.IsTerminal(int(os.Stdin.Fd())) && !agrees(c, "Sign to %s this?", c.Command.Name) {
		return errors.New("nothing was signed")
	}
	return withLog(c, func(log *chain.Log) error {
		err := log.Decide(c.Context, request, chain.Decision{Status: status, Expires: expires, Approver: approver, Reason: c.String("reason")})
		if err != nil {
			return err
		}
		tell(c, "%s until %s", status, when(expires))
		if after, _ := (*engine.Log)(log).Request(c.Context, request.ID); after.State == receipt.Pending {
			tell(c, "it still waits: %s", progress(&after))
		}
		return nil
	})
}

// writeRequest prints a request in full, because the approver signs all of it.
func writeRequest(w io.Writer, r *receipt.Request, args []byte) error {
	in, pay := &r.Intent, cmp.Or(r.Intent.Payment, &receipt.Payment{})
	if args == nil && in.ArgsDigest != "" {
		args = []byte("not kept; their digest is " + in.ArgsDigest)
	}
	var out strings.Builder
	for _, f := range timeline.Pairs(
		"Request", r.ID, "State", string(r.State), "Asked", when(r.Time), "Agent", in.Agent, "Type", in.Type, "Scope", in.Scope,
		"ID", in.ID, "Payment", asked(r), "Payer", pay.Payer, "Provider", pay.Provider, "Reverses", in.Reverses,
		"Arguments", string(args), "Mandate", r.Grant.Mandate+" ("+r.Grant.Reason+")", "Approvals", progress(r)) {
		fmt.Fprintf(&out, "%-10s %s\n", f.Name, text.Safe(f.Value))
	}
	_, err := io.WriteString(w, out.String())
	return err
}

func progress(r *receipt.Request) string {
	if q := r.Quorum; q != nil {
		return fmt.Sprintf("%d given, and %d more needed from the approvers of %s", len(q.Approvals), q.Missing, strings.Join(q.Mandates, " and "))
	}
	return ""
}

// writeLookAlike prints a request beside the payment that it looks like.
func writeLookAlike(c *cli.Context, log *chain.Log, w io.Writer, r *receipt.Request) error {
	other, err := log.Action(c.Context, r.BlockedBy)
	if err != nil {
		return err
	}
	table := tabwriter.NewWriter(w, 0, 0, 3, ' ', 0)
	_, _ = fmt.Fprintf(table, "\nIt looks like payment %s. Approve only if both are meant.\n\n\tTHIS REQUEST\tTHE EARLIER PAYMENT\n", other.Ref)
	theirs := &receipt.Request{Intent: other.Intent, Grant: receipt.Grant{Amount: other.Amount()}}
	for _, row := range [][3]string{
		{"Payment", asked(r), asked(theirs)}, {"Agent", r.Intent.Agent, other.Intent.Agent}, {"Scope", r.Intent.Scope, other.Intent.Scope},
		{"ID", r.Intent.ID, other.Intent.ID}, {"Asked", when(r.Time), when(other.Created)}, {"State", string(r.State), string(other.State)},
	} {
		_, _ = fmt.Fprintf(table, "%s\t%s\t%s\n", row[0], cell(row[1]), cell(row[2]))
	}
	return table.Flush()
}
