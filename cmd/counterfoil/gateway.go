package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/counterfoil/counterfoil/chain/reconcile"
	"github.com/counterfoil/counterfoil/internal/cli/shell"
	"github.com/counterfoil/counterfoil/internal/engine"
	"github.com/counterfoil/counterfoil/internal/gateway"
	"github.com/counterfoil/counterfoil/internal/provider/lookup"
	"github.com/counterfoil/counterfoil/internal/provider/rail"
	"github.com/counterfoil/counterfoil/internal/text"
)

const secretVariable = "COUNTERFOIL_RAIL_SECRET"

func gatewayCommand() *cli.Command {
	return &cli.Command{
		Name:      "gateway",
		Usage:     "guard a provider's API for agents that use its own SDK",
		UsageText: "counterfoil gateway RAIL --listen ADDR [FLAGS]",
		Description: `RAIL is a built-in name, such as stripe, or a file. The provider's key comes
from COUNTERFOIL_RAIL_SECRET or --secret-file. An agent gives its SDK this
address, and its token as the key. Prints its URL as JSON once it is ready.

Example:
  counterfoil gateway stripe --listen 127.0.0.1:8788 --id metadata.order_id`,
		Flags: slices.Concat([]cli.Flag{
			&cli.StringFlag{Name: "listen", Usage: "listen at `ADDR` (required)"},
			&cli.StringFlag{Name: "upstream", Usage: "the provider's `URL`, if not the rail's"},
			&cli.StringFlag{Name: "secret-file", Usage: "a `FILE` with the provider's key"},
			idPathFlag(),
			&cli.DurationFlag{Name: "repeat-after", Value: gateway.DefaultWindow, Usage: "the window, a `TIME`"},
			&cli.StringFlag{Name: "identical", Value: "replay", Usage: "`WHAT`: replay or refuse"},
			&cli.DurationFlag{Name: "lease", Value: gateway.DefaultLease, Usage: "`TIME` to send in"},
			tokensFlag(),
			agentKeyFlag(""),
		}, listenerFlags(), timingFlags(), []cli.Flag{reconcileEveryFlag()}),
		Subcommands: []*cli.Command{gatewayCheckCommand(), gatewayCopyCommand()},
		Action:      traced(gatewayAction),
	}
}

func idPathFlag() cli.Flag {
	return &cli.StringSliceFlag{Name: "id", Usage: "the `PATH` of a business id"}
}

// timingFlags are those of providerFlags that suit any provider.
func timingFlags() []cli.Flag {
	return slices.DeleteFunc(providerFlags(), func(f cli.Flag) bool { return f.Names()[0] != "flight-time" && f.Names()[0] != "lookup-lag" })
}

func gatewayAction(c *cli.Context) error {
	config, err := gatewayConfig(c)
	if err != nil {
		return err
	}
	// Any other provider that the environment names would be asked at its usual address.
	shared.once.Do(func() { shared.reconciler = config.Reconciler })
	serving, address, err := serveConfig(c)
	if err != nil {
		return err
	}
	log, err := openLogWith(c, gateway.Recheck(config.Reconciler))
	if err != nil {
		return err
	}
	defer closeLog(c, log)
	if err := gateway.CheckAccess(c.Context, log); err != nil {
		return err
	}
	if config.Trial, err = (*engine.Log)(log).Trial(c.Context); err != nil {
		return err
	} else if config.Trial {
		serving.Logger.Warn("this is a trial log: every request goes to the provider as it came, and none is stopped")
	}
	g := gateway.New(log, config, serving)
	mountReconciler, err := planReconciler(c)
	if err != nil {
		return err
	}
	mountReconciler(g.Server)
	return listenAndServe(c, &serving, address, g.Serve)
}

func gatewayConfig(c *cli.Context) (config gateway.Config, err error) {
	if err := cmp.Or(operands(c, "RAIL"), need(c, "listen"), notEmpty(c, "upstream", "secret-file", "tokens", "tls-cert", "tls-key", "log-level")); err != nil {
		return config, err
	}
	identical := folded(c.String("identical"))
	config = gateway.Config{Window: c.Duration("repeat-after"), Lease: c.Duration("lease"), RefuseIdentical: identical == "refuse"}
	switch {
	case identical != "replay" && identical != "refuse":
		return config, shell.Usage(c, "--identical takes replay or refuse, not %.40q", identical)
	case config.Window <= 0:
		return config, shell.Usage(c, "--repeat-after must be above zero")
	case config.Lease < gateway.ShortestLease || config.Lease > gateway.LongestLease:
		return config, shell.Usage(c, "--lease must be from 1s to 1h")
	}
	providers := make([]reconcile.Provider, 1)
	if config.Rail, providers[0], err = openRail(c); err == nil {
		err = setTimings(settingsOf(c), providers)
	}
	config.Reconciler = gateway.NewReconciler(providers[0])
	return config, err
}

// openRail returns the rail that the operand names, and the reader of its provider's records.
func openRail(c *cli.Context) (_ gateway.Rail, _ reconcile.Provider, err error) {
	if folded(c.Args().First()) == x402Rail {
		return openWallet(c)
	}
	file, err := loadRail(c)
	if err != nil {
		return nil, reconcile.Provider{}, err
	}
	secret, err := railSecret(c, file.Credential.Variable)
	if err != nil {
		return nil, reconcile.Provider{}, err
	}
	client, err := file.Connect(c.String("upstream"), secret, nil)
	if err != nil {
		return nil, reconcile.Provider{}, err
	}
	return gateway.FileRail(file, client, c.StringSlice("id")), lookup.Provider(client), nil
}

func loadRail(c *cli.Context) (*rail.Rail, error) {
	file, err := rail.Load(c.Args().First())
	if err != nil {
		return nil, err
	}
	for _, path := range c.StringSlice("id") {
		if err := file.CheckID(path); err != nil {
			return nil, shell.Usage(c, "--id: %v", err)
		}
	}
	return file, nil
}

// railSecret returns the provider's credential. No flag takes it, since others can read a command line.
func railSecret(c *cli.Context, usualVariable string) (string, error) {
	if c.IsSet("secret-file") {
		data, err := text.ReadFile(c.String("secret-file"), maxSmallFile)
		if secret := strings.TrimSpace(string(data)); err == nil && secret != "" {
			return secret, nil
		}
		return "", fmt.Errorf("--secret-file: %w", cmp.Or(err, errors.New("it is empty")))
	}
	if secret := cmp.Or(strings.TrimSpace(os.Getenv(secretVariable)), strings.TrimSpace(os.Getenv(usualVariable))); secret != "" {
		return secret, nil
	}
	return "", shell.Usage(c, "the provider's key is missing: set %s%s, or give --secret-file", secretVariable, text.Prefixed(" or ", usualVariable))
}
