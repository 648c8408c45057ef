package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/chain/reconcile/stripe"
	"github.com/counterfoil/counterfoil/internal/cli/shell"
	"github.com/counterfoil/counterfoil/internal/engine"
	"github.com/counterfoil/counterfoil/internal/service"
	"github.com/counterfoil/counterfoil/internal/service/console"
	"github.com/counterfoil/counterfoil/internal/service/token"
	"github.com/counterfoil/counterfoil/internal/store"
	"github.com/counterfoil/counterfoil/internal/store/disk"
	"github.com/counterfoil/counterfoil/internal/text"
)

// serveLogs is serve --logs.
func serveLogs(c *cli.Context) error {
	if err := checkLogsFlags(c); err != nil {
		return err
	}
	config, address, err := serveConfig(c)
	if err != nil {
		return err
	}
	// A mistake in what all the logs share stops the command, and not each log in turn.
	link, err := consoleURL(c)
	if err != nil {
		return err
	}
	_, anchorErr := planAnchors(c)
	_, reconcileErr := planReconciler(c)
	_, notifyErr := notifierChannels(c, link)
	if err := cmp.Or(checkConsoleFlags(c), anchorErr, reconcileErr, notifyErr); err != nil {
		return err
	}
	host, err := service.NewHost(service.HostConfig{Config: config, Dir: c.String("logs"), MaxOpen: c.Int("max-open-logs"),
		Plan: func(name, dir string) (*service.Plan, error) { return planLog(c, name, dir) },
		Shut: func(s *service.Server, tokens string) {
			console.Mount(s, console.Config{Tokens: tokens, Secure: strings.HasPrefix(link, "https:")})
			refuseEvents(s)
		}})
	if err != nil {
		return err
	}
	return listenAndServe(c, &config, address, host.Serve)
}

func checkLogsFlags(c *cli.Context) error {
	dir := c.String("logs")
	located, _ := engine.Locate(dir)
	switch {
	case strings.TrimSpace(dir) == "":
		return notEmpty(c, "logs")
	case store.Scheme(dir) != "":
		return shell.Usage(c, "--logs takes a folder, which holds each log's key and tokens; for logs in a database, make each there with 'counterfoil init --log DIR/NAME --database URL'")
	case !disk.Written(dir).IsZero() || located != dir:
		return shell.Usage(c, "%s is one log; give it to --log, or give --logs the folder above it", dir)
	case c.IsSet("log") && !inherited(c, "log"), c.Bool("open"), c.Bool("sidecar"):
		return shell.Usage(c, "--logs takes no --log, --open or --sidecar")
	case c.Int("max-open-logs") < 1 || c.Int("max-open-logs") > math.MaxInt16:
		return shell.Usage(c, "--max-open-logs must be from 1 to %d", math.MaxInt16)
	case c.IsSet("notify-state") && !isDir(c.String("notify-state")):
		return shell.Usage(c, "with --logs, --notify-state names a folder that exists, for a file for each log")
	}
	const advice = "with --logs, each log has its own accounts and keys; move %s to " + service.SettingsFile + " in the folder of the log that it is for"
	for _, name := range privateFlags() {
		if c.IsSet(name) && flagText(c, name) != "" {
			return shell.Usage(c, advice, "--"+name+", or its variable,")
		}
	}
	for _, name := range []string{"STRIPE_API_KEY", "STRIPE_WEBHOOK_SECRET", "COUNTERFOIL_X402_RPC", secretVariable} {
		if strings.TrimSpace(os.Getenv(name)) != "" {
			return shell.Usage(c, advice, name)
		}
	}
	return nil
}

// refuseEvents answers Stripe's webhook as if each signature were wrong, which tells nothing of the log.
func refuseEvents(s *service.Server) { s.Webhook = stripe.Webhook(nil, nil) }

// planLog reads the settings of one log among many.
func planLog(serve *cli.Context, name, dir string) (*service.Plan, error) {
	c, err := contextOfLog(serve, name, dir)
	if err != nil {
		return nil, err
	}
	mountParts, err := planParts(c)
	if err != nil {
		return nil, err
	}
	rate := c.Float64("rate")
	if rate < 0 || math.IsNaN(rate) {
		return nil, errors.New("rate must not be below zero")
	}
	opts := &chain.Options{KeyFile: c.String("signer"), Actor: c.String("actor"), Reconcile: askProvider(c)}
	_ = shell.WithPassphrase(c, func(given []byte) error { opts.Passphrase = given; return nil }) // nobody is there to ask
	if path := c.String("extends"); path != "" {
		checkpoint, err := text.ReadFile(path, maxSmallFile)
		if err != nil {
			return nil, fmt.Errorf("extends: %w", err)
		}
		opts.Checkpoints = [][]byte{checkpoint}
	}
	witnessed := false // the Host holds the log to its size from then on
	return &service.Plan{Rate: rate, Mount: mountAll([]mount{refuseEvents, mountParts}), Open: func(ctx context.Context) (*chain.Log, error) {
		log, err := chain.Open(ctx, dir, opts)
		if err != nil || witnessed {
			return log, err
		}
		if err := askWitnesses(c, log); err != nil {
			return nil, errors.Join(err, log.Close())
		}
		witnessed = true
		return log, nil
	}}, nil
}

// contextOfLog returns the flags of a serve for one log alone: its own settings, and behind them serve's.
func contextOfLog(serve *cli.Context, name, dir string) (*cli.Context, error) {
	own, err := readOwnSettings(dir)
	if err != nil {
		return nil, err
	}
	given := append(slices.Clone(own), shell.Setting{Name: "log", Value: dir}, shell.Setting{Name: "tokens", Value: filepath.Join(dir, token.FileName)})
	if serve.IsSet("notify-state") {
		given = append(given, shell.Setting{Name: "notify-state", Value: filepath.Join(serve.String("notify-state"), name+".txt")})
	}
	set, flags := flag.NewFlagSet(name, flag.ContinueOnError), slices.Concat(ownFlags(), logFlags(), consoleFlags(), []cli.Flag{tokensFlag()})
	for _, s := range given {
		f := findFlag(flags, s.Name)
		if f == nil { // a variable
			continue
		} else if set.Lookup(s.Name) == nil {
			err = f.Apply(set)
		}
		if s.Name == "provider" {
			s.Value = own.get(s.Name)
		}
		if err = cmp.Or(err, set.Set(s.Name, s.Value)); err != nil {
			return nil, fmt.Errorf("%s, line %d: %s: %w", filepath.Join(dir, service.SettingsFile), s.Line, s.Name, err)
		}
	}
	c := cli.NewContext(serve.App, set, serve)
	c.Command = serve.Command
	c.Context = context.WithValue(serve.Context, providerSetKey{}, &providerSet{own: append(ownSettings{}, own...)})
	return c, nil
}
