package main

import (
	"cmp"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/counterfoil/counterfoil/internal/cli/shell"
	"github.com/counterfoil/counterfoil/internal/money"
	"github.com/counterfoil/counterfoil/internal/provider/rail"
	"github.com/counterfoil/counterfoil/internal/text"
)

func gatewayCheckCommand() *cli.Command {
	return &cli.Command{
		Name:      "check",
		Usage:     "check a rail, and show how it reads a request",
		UsageText: "counterfoil gateway check FILE [--request 'METHOD PATH'] [FLAGS]",
		Description: `Lists what each route does or, with --request, how that request would be
read. It contacts nothing. Exits 1 if the request would be refused, and 2
if the rail is not valid. FILE may be a built-in name.

Example:
  counterfoil gateway check stripe --request 'POST /v1/transfers' \
    --data 'amount=4200&currency=usd&destination=acct_1'`,
		Flags: []cli.Flag{
			&cli.StringFlag{Name: "request", Usage: "a sample `REQUEST`: its method and path"},
			&cli.StringFlag{Name: "data", Usage: "its `BODY`"},
			&cli.StringSliceFlag{Name: "header", Usage: "a `HEADER` of it, as 'Name: value'"},
			idPathFlag(),
		},
		Action: taking(checkRail, "FILE"),
	}
}

func gatewayCopyCommand() *cli.Command {
	return &cli.Command{
		Name:        "copy",
		Usage:       "print the file of a built-in rail",
		UsageText:   "counterfoil gateway copy NAME",
		Description: "Example:\n  counterfoil gateway copy stripe > my-stripe.json",
		Action:      taking(copyRail, "NAME"),
	}
}

func copyRail(c *cli.Context) error {
	source, err := rail.Source(folded(c.Args().First()))
	if err == nil {
		_, err = c.App.Writer.Write(source)
	}
	return err
}

func checkRail(c *cli.Context) error {
	if folded(c.Args().First()) == x402Rail {
		return shell.Usage(c, "x402 is no file, so there is nothing to check; see docs/agents/x402.md")
	}
	file, err := loadRail(c)
	if err != nil {
		return err
	}
	if !c.IsSet("request") && !c.IsSet("data") && !c.IsSet("header") {
		_, _ = fmt.Fprintf(c.App.Writer, "The rail %s is valid.\n", file.Name)
		for _, line := range file.Describe() {
			_, _ = fmt.Fprintln(c.App.Writer, text.Safe(line))
		}
		return nil
	}
	sample, err := sampleRequest(c, file)
	if err != nil {
		return err
	}
	req, err := file.Read(sample, []byte(c.String("data")), c.StringSlice("id"))
	if err != nil {
		return shell.Exit(1, fmt.Errorf("it would be refused: %w", err))
	}
	return writeReading(c.App.Writer, req)
}

func sampleRequest(c *cli.Context, file *rail.Rail) (*http.Request, error) {
	method, target, _ := strings.Cut(strings.TrimSpace(c.String("request")), " ")
	place, err := url.ParseRequestURI(strings.TrimSpace(target))
	if err != nil {
		return nil, shell.Usage(c, "--request takes a method and a path, such as 'POST /v1/refunds'")
	}
	header := http.Header{}
	for _, line := range c.StringSlice("header") {
		name, value, ok := strings.Cut(line, ":")
		if !ok {
			return nil, shell.Usage(c, "--header takes 'Name: value', not %.40q", line)
		}
		header.Add(strings.TrimSpace(name), strings.TrimSpace(value))
	}
	if header.Get("Content-Type") == "" {
		header.Set("Content-Type", map[string]string{"form": "application/x-www-form-urlencoded", "json": "application/json"}[file.Body])
	}
	return &http.Request{Method: strings.ToUpper(method), URL: place, Header: header}, nil
}

func writeReading(w io.Writer, req *rail.Request) error {
	if req.Mode != rail.Guard {
		_, err := fmt.Fprintln(w, "It passes, unguarded.")
		return err
	}
	amount := "none"
	switch {
	case req.Payment != nil:
		amount = money.Format(req.Payment.Amount, req.Payment.Currency)
	case req.Unpriced && req.Object != "":
		amount = "not known until " + req.Object + " is read; if not then, never under a budget"
	case req.Unpriced:
		amount = "not known, so never under a budget"
	}
	yesNo := map[bool]string{true: "yes", false: "no"}
	table := newTable(w)
	_, _ = fmt.Fprintln(table, "It is guarded.")
	for _, row := range [][2]string{
		{"action type", req.Type}, {"amount", amount}, {"account", req.Account}, {"reads first", req.Object},
		{"parties", strings.Join(req.Parties, ", ")}, {"business id", cmp.Or(req.ID, "none")}, {"own key", req.OwnKey},
		{"parameters", string(req.Params)}, {"free text", string(req.Text)},
		{"can be resent", yesNo[req.KeyLife > 0]}, {"can be found missing", yesNo[req.Tagged]},
	} {
		if row[1] != "" {
			_, _ = fmt.Fprintf(table, "  %s\t%s\n", row[0], text.Safe(row[1]))
		}
	}
	return table.Flush()
}
