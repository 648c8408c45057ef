package main

import (
	"cmp"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"os/signal"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/internal/cli/shell"
	"github.com/counterfoil/counterfoil/internal/engine/api"
	"github.com/counterfoil/counterfoil/internal/format/canon"
	"github.com/counterfoil/counterfoil/internal/format/syntax"
	"github.com/counterfoil/counterfoil/internal/mcp"
	"github.com/counterfoil/counterfoil/internal/mcp/toolrule"
	"github.com/counterfoil/counterfoil/internal/text"
	"github.com/counterfoil/counterfoil/receipt"
)

func mcpCommand() *cli.Command {
	return &cli.Command{
		Name:      "mcp",
		Usage:     "guard the tools of an MCP server",
		UsageText: "counterfoil mcp [FLAGS] -- COMMAND...\ncounterfoil mcp [FLAGS] URL",
		Description: `Speaks MCP on stdin and stdout, in place of the server that it starts or
reaches. Read-only tools and all other traffic pass through. Any other call
is claimed before it runs, and its retry gets the recorded result.

Examples:
  counterfoil mcp --scope files \
    -- npx -y @modelcontextprotocol/server-filesystem /srv/files

  counterfoil mcp --agent support --rules stripe \
    --header 'Authorization: Bearer ${STRIPE_KEY}' https://mcp.stripe.com`,
		Flags: []cli.Flag{
			agentKeyFlag(""),
			&cli.StringFlag{Name: "agent", Value: "mcp", Usage: "the `NAME` of who acts"},
			&cli.StringFlag{Name: "scope", Usage: "the `THING` acted on", DefaultText: "from COMMAND or URL"},
			&cli.StringFlag{Name: "rules", Usage: "a `FILE` of rules for the tools, or stripe"},
			&cli.StringFlag{Name: "mandate", Usage: "the `ID` of the mandate to draw on"},
			&cli.StringFlag{Name: "task", Usage: "the `ID` of the run or job"},
			&cli.StringSliceFlag{Name: "header", Usage: "'NAME: VALUE' `LINE` for URL; ${VAR} is filled in"},
			&cli.DurationFlag{Name: "lease", Value: 5 * time.Minute, Usage: "the `TIME` allowed for a call", DefaultText: "5m"},
			&cli.DurationFlag{Name: "wait", Usage: "`TIME` to wait for an open call or approval", DefaultText: "0s"},
			&cli.DurationFlag{Name: "repeat-after", Usage: "the `TIME` for which a success is replayed", DefaultText: "for ever"},
			&cli.BoolFlag{Name: "ledger", Usage: "add a tool that lists what has been done"},
		},
		Action: traced(mcpAction),
	}
}

func mcpAction(c *cli.Context) error {
	name, connect, err := readMCPServer(c)
	if err != nil {
		return err
	}
	opts, err := readMCPOptions(c, name)
	if err != nil {
		return err
	}
	if opts.Log, err = openLog(c); err != nil {
		return err
	}
	defer closeLog(c, opts.Log)
	// Fail now if the token is another agent's. Otherwise the service would refuse every
	// call, and only the MCP client's log would say why.
	if _, err := opts.Log.TrackRecord(c.Context, opts.Base.Agent); err != nil && api.ErrorOf(err).Code == api.Forbidden {
		return fmt.Errorf("%w; give its name with --agent", err)
	}

	surviveBrokenPipe()
	ctx, stop := signal.NotifyContext(c.Context, stopSignals()...)
	defer stop()
	server, err := connect()
	if err != nil {
		return err
	}
	return mcp.Serve(ctx, os.Stdin, os.Stdout, server, opts)
}

func readMCPOptions(c *cli.Context, server string) (opts mcp.Options, err error) {
	if err := notEmpty(c, "agent", "scope", "rules", "mandate", "task"); err != nil {
		return opts, err
	}
	if c.Duration("lease") <= 0 || c.Duration("wait") < 0 {
		return opts, shell.Usage(c, "--lease must be above zero, and --wait not below it")
	}
	if c.IsSet("repeat-after") && c.Duration("repeat-after") < time.Millisecond {
		return opts, shell.Usage(c, "--repeat-after must be at least 1ms; leave it out for never")
	}
	var check syntax.Checker
	for _, flag := range []string{"agent", "scope", "mandate", "task"} {
		check.Text("--"+flag, c.String(flag))
	}
	opts.Ledger = c.Bool("ledger")
	opts.Warn = func(format string, args ...any) { tell(c, format, args...) }
	opts.Base = chain.Intent{
		Agent: c.String("agent"), Mandate: c.String("mandate"), Context: receipt.Context{Task: c.String("task")},
		// The default is a hash, because a scope is public and a command or URL may hold a token.
		Scope: cmp.Or(c.String("scope"), "mcp:"+canon.Sum([]byte(server))[:16]),
		Lease: c.Duration("lease"), Wait: c.Duration("wait"), RepeatAfter: c.Duration("repeat-after"),
	}
	if c.IsSet("rules") {
		if opts.Rules, err = toolrule.Load(c.String("rules")); err != nil {
			return opts, fmt.Errorf("--rules: %w", err)
		}
	}
	return opts, check.Err
}

// readMCPServer returns a name for the server, which is the same after a restart,
// and a function that connects to it.
func readMCPServer(c *cli.Context) (name string, connect func() (mcp.Server, error), err error) {
	words := shell.Tail(c)
	if address, err := url.Parse(c.Args().First()); c.NArg() == 1 && err == nil && address.Host != "" && (address.Scheme == "http" || address.Scheme == "https") {
		header, err := readMCPHeaders(c)
		return address.String(), func() (mcp.Server, error) { return mcp.Dial(c.Context, address.String(), header) }, err
	}
	switch {
	case c.NArg() == 0 || c.NArg() > len(words):
		return "", nil, shell.Usage(c, "give the server's command after --, or its http or https URL alone")
	case c.IsSet("header"):
		return "", nil, shell.Usage(c, "--header is for a URL, not for a command")
	}
	return strings.Join(words, "\x00"), func() (mcp.Server, error) { return mcp.Start(words, os.Stderr) }, nil
}

var (
	mcpHeader   = text.Pattern(`^\s*([\w-]+)\s*:\s*([^\r\n]*?)\s*$`)
	mcpVariable = text.Pattern(`\$\{\w+\}`)
)

// readMCPHeaders never quotes a header in an error, since it may hold a key.
func readMCPHeaders(c *cli.Context) (header http.Header, err error) {
	header = http.Header{}
	for _, line := range c.StringSlice("header") {
		parts := mcpHeader().FindStringSubmatch(mcpVariable().ReplaceAllStringFunc(line, func(match string) string {
			value := os.Getenv(strings.Trim(match, "${}"))
			if value == "" {
				err = fmt.Errorf("--header: %s is not set", match)
			}
			return value
		}))
		if parts == nil {
			return nil, shell.Usage(c, "--header takes one line, as 'NAME: VALUE'")
		}
		header.Add(parts[1], parts[2])
	}
	return header, err
}
