package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"path/filepath"

	"github.com/urfave/cli/v2"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/internal/cli/shell"
	"github.com/counterfoil/counterfoil/internal/service/token"
	"github.com/counterfoil/counterfoil/internal/store"
	"github.com/counterfoil/counterfoil/internal/text"
)

func tokenCommand() *cli.Command {
	return &cli.Command{
		Name:      "token",
		Usage:     "create, list and revoke the tokens that serve accepts",
		UsageText: "counterfoil token create|list|revoke [FLAGS]",
		Description: `Only a hash of each token is kept. A running service sees a change at once.

Example:
  counterfoil token create billing --role agent > billing.token`,
		Subcommands: []*cli.Command{tokenCreateCommand(), tokenListCommand(), tokenRevokeCommand()},
	}
}

func tokenCreateCommand() *cli.Command {
	return &cli.Command{
		Name:      "create",
		Usage:     "make a token, and print it once",
		UsageText: "counterfoil token create NAME --role agent|auditor|operator [FLAGS]",
		Description: `Receipts give NAME as their actor.

  agent     claims, reads and settles as one agent: NAME, or --agent
  auditor   reads everything, and changes nothing
  operator  does anything, such as resolve an action or issue a mandate

Example:
  counterfoil token create billing-2027 --role agent --agent billing`,
		Flags: []cli.Flag{
			&cli.StringFlag{Name: "role", Usage: "the `ROLE`, as above (required)"},
			&cli.StringFlag{Name: "agent", Usage: "the `NAME` of the agent that it acts as"},
			&cli.StringSliceFlag{Name: "may-reverse", KeepSpace: true, Usage: "another `AGENT` whose payments it may refund"},
			tokensFlag(),
		},
		Action: createToken,
	}
}

func tokenListCommand() *cli.Command {
	return &cli.Command{
		Name:        "list",
		Usage:       "list the tokens",
		UsageText:   "counterfoil token list [--json]",
		Description: "Example:\n  counterfoil token list --json",
		Flags:       []cli.Flag{tokensFlag(), &cli.BoolFlag{Name: "json", Usage: "print a JSON array"}},
		Action:      listTokens,
	}
}

func tokenRevokeCommand() *cli.Command {
	return &cli.Command{
		Name:        "revoke",
		Usage:       "end a token",
		UsageText:   "counterfoil token revoke NAME",
		Description: "Example:\n  counterfoil token revoke billing-2026",
		Flags:       []cli.Flag{tokensFlag()},
		Action:      revokeToken,
	}
}

func tokensFlag() cli.Flag {
	return &cli.StringFlag{Name: "tokens", Usage: "the token `FILE`, if not in the log's folder"}
}

func tokensPath(c *cli.Context) (string, error) {
	if c.IsSet("tokens") {
		return c.String("tokens"), notEmpty(c, "tokens")
	}
	dir, err := logDir(c)
	if err != nil {
		return "", err
	}
	if store.Scheme(dir) != "" {
		return "", errors.New("this log has no folder here to keep tokens in; name their file with --tokens")
	}
	// A service keeps to the log that it opened, and so must keep to that log's tokens.
	if target, err := filepath.EvalSymlinks(dir); err == nil {
		dir = target
	}
	// Refuse a mistyped folder, where creating or revoking a token would seem to work.
	return filepath.Join(dir, token.FileName), withLog(c, func(*chain.Log) error { return nil })
}

func createToken(c *cli.Context) error {
	if err := cmp.Or(operands(c, "NAME"), need(c, "role"), notEmpty(c, "agent")); err != nil {
		return err
	}
	path, err := tokensPath(c)
	if err != nil {
		return err
	}
	t := token.Token{Name: c.Args().First(), Role: token.Role(folded(c.String("role"))), Agent: c.String("agent"), MayReverse: listFlag(c, "may-reverse")}
	if t.Role == token.Agent {
		t.Agent = cmp.Or(t.Agent, t.Name)
	}
	secret, err := token.Create(path, t)
	if err != nil {
		return err
	}
	tell(c, "made the %s token %s; it cannot be shown again", t.Role, t.Name)
	_, err = fmt.Fprintln(c.App.Writer, secret)
	return err
}

func revokeToken(c *cli.Context) error {
	path, err := tokensPath(c)
	if err = cmp.Or(operands(c, "NAME"), err); err != nil {
		return err
	}
	return token.Revoke(path, c.Args().First())
}

func listTokens(c *cli.Context) error {
	path, err := tokensPath(c)
	if err = cmp.Or(operands(c), err); err != nil {
		return err
	}
	tokens, err := token.Read(path)
	if err != nil {
		return err
	}
	if c.Bool("json") {
		return shell.JSON(c.App.Writer, append([]token.Token{}, tokens...))
	}
	table := newTable(c.App.Writer)
	_, _ = io.WriteString(table, "NAME\tROLE\tAGENT\tCREATED\n")
	for _, t := range tokens {
		_, _ = fmt.Fprintf(table, "%s\t%s\t%s\t%s\n", text.Safe(t.Name), t.Role, cell(t.Agent), when(t.Created))
	}
	return table.Flush()
}
