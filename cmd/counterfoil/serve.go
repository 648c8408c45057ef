package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"log/slog"
	"math"
	"net"
	"os"
	"os/signal"
	"runtime/debug"
	"slices"
	"strings"
	"syscall"

	"github.com/urfave/cli/v2"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/internal/cli/otlp"
	"github.com/counterfoil/counterfoil/internal/cli/shell"
	"github.com/counterfoil/counterfoil/internal/service"
	"github.com/counterfoil/counterfoil/internal/service/token"
	"github.com/counterfoil/counterfoil/internal/store"
)

// memoryLimit makes the collector work harder before the process passes 600 MiB.
// The rest is for the store's mapped files.
const memoryLimit = 400 << 20

// Under --logs, memoryLimit has room for so many open logs, and grows for each one more.
const (
	defaultMaxOpen = 64
	openLogMemory  = 4 << 20
)

// A mount adds routes, chores and metrics to the server of an open log. Under --logs it
// is called each time that the log is opened, and must not keep the server.
type mount func(*service.Server)

func mountAll(mounts []mount) mount {
	return func(s *service.Server) {
		for _, m := range mounts {
			m(s)
		}
	}
}

// planParts reads the flags of what serve runs beside the API. An error keeps the log from being served.
func planParts(c *cli.Context) (mount, error) {
	var mounts []mount
	for _, plan := range []func(*cli.Context) (mount, error){planAnchors, planConsole, planReconciler} {
		m, err := plan(c)
		if err != nil {
			return nil, err
		}
		mounts = append(mounts, m)
	}
	return mountAll(mounts), nil
}

func serveCommand() *cli.Command {
	return &cli.Command{
		Name:      "serve",
		Usage:     "answer for the log over HTTP",
		UsageText: "counterfoil serve [--listen ADDR] [FLAGS]",
		Description: `Holds the key and the files, so that agents need only a URL and a token.
Prints its URL as JSON once it is ready, and logs JSON lines on stderr.
SIGINT or SIGTERM stops it after the calls under way. The API is described
at /v1/openapi.yaml.

--logs serves many logs, each in a folder of DIR that 'counterfoil init' made.
Each has its own key and tokens, and its providers in its own settings.yaml.

--sidecar is for a program that starts its own service: it listens on a free
loopback port, prints the URL with one-off tokens for any agent and for an
operator, and exits when its stdin closes.

Example:
  counterfoil token create billing --role agent > billing.token
  counterfoil serve --listen 127.0.0.1:8787`,
		Flags: slices.Concat([]cli.Flag{
			&cli.StringFlag{Name: "listen", Value: "127.0.0.1:8787", Usage: "listen at `ADDR`"},
			tokensFlag(),
			&cli.StringFlag{Name: "logs", Usage: "serve each log in `DIR`, at /logs/NAME"},
			&cli.IntFlag{Name: "max-open-logs", Value: defaultMaxOpen, Usage: "keep at most `N` of them open"},
			&cli.BoolFlag{Name: "open", Usage: "agent calls need no token (loopback only)"},
			&cli.BoolFlag{Name: "sidecar", Usage: "serve the program that started this one"},
		}, listenerFlags(), scheduleFlags(), consoleFlags(), reconcilerFlags()),
		Action: traced(serveAction),
	}
}

// listenerFlags are shared with the gateway.
func listenerFlags() []cli.Flag {
	return []cli.Flag{
		configFlag(),
		&cli.StringFlag{Name: "tls-cert", Usage: "a PEM `FILE` with the certificate chain"},
		&cli.StringFlag{Name: "tls-key", Usage: "a PEM `FILE` with its private key"},
		&cli.Float64Flag{Name: "rate", Value: 1000, Usage: "`N` calls a second a token; 0 is any"},
		&cli.StringFlag{Name: "log-level", Usage: "`LEVEL`: debug, info, warn, error", DefaultText: "info"},
	}
}

func serveAction(c *cli.Context) error {
	if err := cmp.Or(operands(c), notEmpty(c, "listen", "tokens", "tls-cert", "tls-key", "log-level")); err != nil {
		return err
	}
	if c.IsSet("logs") {
		return serveLogs(c)
	} else if c.IsSet("max-open-logs") {
		return shell.Usage(c, "--max-open-logs goes with --logs")
	}
	if place, _ := logDir(c); strings.HasPrefix(store.Scheme(place), "http") {
		return shell.Usage(c, "--log is already a service's URL; serve needs the log itself")
	}
	config, address, err := serveConfig(c)
	if err != nil {
		return err
	}
	return withLog(c, func(log *chain.Log) error {
		mountParts, err := planParts(c)
		if err != nil {
			return err
		}
		server := service.New(log, config)
		mountParts(server)
		return listenAndServe(c, &config, address, server.Serve)
	})
}

// traced runs a command that serves, with its spans exported if the environment asks.
// Settings that cannot be used only warn: they may be meant for the agent beside it.
func traced(action cli.ActionFunc) cli.ActionFunc {
	return func(c *cli.Context) error {
		warn := func(err error) { tell(c, "warning: tracing: %v", err) }
		stop, err := otlp.Start(c.Context, "counterfoil-"+c.Command.Name, warn)
		if err != nil {
			warn(err)
		}
		defer stop()
		return action(c)
	}
}

// listenAndServe announces the address, and serves until a signal comes.
func listenAndServe(c *cli.Context, config *service.Config, address string, serve func(context.Context, net.Listener) error) error {
	if os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(memoryLimit + int64(max(c.Int("max-open-logs")-defaultMaxOpen, 0))*openLogMemory)
	}
	surviveBrokenPipe()
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return fmt.Errorf("%w; choose another address with --listen", err)
	}
	defer func() { _ = listener.Close() }()
	ctx, stop := untilStopped(c)
	defer stop()
	if err := announce(c, config, listener.Addr().(*net.TCPAddr)); err != nil {
		return err
	}
	defer config.Logger.Info("stopped")
	return serve(ctx, listener)
}

func serveConfig(c *cli.Context) (config service.Config, address string, err error) {
	config, address = service.Config{Open: c.Bool("open"), Rate: c.Float64("rate")}, c.String("listen")
	sidecar, level := c.Bool("sidecar"), slog.LevelInfo
	if sidecar { // its parent may never read stderr
		config.SidecarToken, address, level = token.NewSecret(), "127.0.0.1:0", slog.LevelError
		config.SidecarOperatorToken = token.NewSecret() // its parent can read the key anyway
	}
	if (sidecar || config.Open) && !c.IsSet("rate") {
		config.Rate = 0
	}
	switch host, _, err := net.SplitHostPort(address); {
	case sidecar && (config.Open || c.IsSet("listen") || c.IsSet("tls-cert")):
		return config, "", shell.Usage(c, "--sidecar takes no --open, --listen or --tls-cert")
	case err != nil:
		return config, "", shell.Usage(c, "--listen takes HOST:PORT, such as 127.0.0.1:8787, not %.80q", address)
	case config.Open && !service.IsLoopback(host):
		return config, "", shell.Usage(c, "--open works only on a loopback address such as 127.0.0.1; elsewhere, use tokens")
	case config.Rate < 0 || math.IsNaN(config.Rate):
		return config, "", shell.Usage(c, "--rate must not be below zero")
	case c.IsSet("tls-cert") != c.IsSet("tls-key"):
		return config, "", shell.Usage(c, "--tls-cert and --tls-key go together")
	case c.IsSet("log-level") && level.UnmarshalText([]byte(c.String("log-level"))) != nil:
		return config, "", shell.Usage(c, "--log-level must be debug, info, warn or error")
	}
	config.Logger = slog.New(slog.NewJSONHandler(c.App.ErrWriter, &slog.HandlerOptions{Level: level}))
	if c.IsSet("tls-cert") {
		if config.TLS, err = service.TLS(c.String("tls-cert"), c.String("tls-key")); err != nil {
			return config, "", err
		}
	}
	if c.IsSet("logs") {
		config.Tokens = c.String("tokens")
	} else if !sidecar {
		config.Tokens, err = tokensPath(c)
	}
	return config, address, err
}

// untilStopped returns a context that a signal ends; a second signal kills. A
// sidecar ignores Ctrl-C, which its parent also gets, so that the parent can still
// record its outcomes.
func untilStopped(c *cli.Context) (context.Context, context.CancelFunc) {
	if !c.Bool("sidecar") {
		ctx, stop := signal.NotifyContext(c.Context, os.Interrupt, syscall.SIGTERM)
		context.AfterFunc(ctx, stop)
		return ctx, stop
	}
	signal.Ignore(os.Interrupt)
	ctx, stop := signal.NotifyContext(c.Context, syscall.SIGTERM)
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin)
		stop()
	}()
	return ctx, stop
}

// announce prints the service's URL, and warns of missing TLS or tokens.
func announce(c *cli.Context, config *service.Config, at *net.TCPAddr) error {
	tokens, err := token.Read(config.Tokens)
	if err != nil {
		return err
	}
	url := "http://" + at.String()
	if config.TLS != nil {
		url = "https://" + at.String()
	} else if !at.IP.IsLoopback() {
		config.Logger.Warn("tokens will cross the network in clear; give --tls-cert and --tls-key, or put a TLS proxy in front")
	}
	if len(tokens) == 0 && !config.Open && !c.IsSet("logs") {
		config.Logger.Warn("there are no tokens yet, so every call is refused; run 'counterfoil token create'", "tokens", config.Tokens)
	}
	config.Logger.Info("listening", "url", url, "open", config.Open, "version", c.App.Version)
	return shell.JSON(c.App.Writer, struct {
		URL      string `json:"url"`
		Token    string `json:"token,omitzero"`
		Operator string `json:"operator_token,omitzero"`
	}{url, config.SidecarToken, config.SidecarOperatorToken})
}
