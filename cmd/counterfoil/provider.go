package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/chain/reconcile"
	"github.com/counterfoil/counterfoil/internal/provider/command"
	"github.com/counterfoil/counterfoil/internal/provider/rail"
	"github.com/counterfoil/counterfoil/internal/store"
	"github.com/counterfoil/counterfoil/internal/text"
	"github.com/counterfoil/counterfoil/receipt"
)

const providerGroup = "Providers:"

// askedWhenSet are the providers that need not be named, each with the variable that turns it on.
var askedWhenSet = map[string]string{"stripe": "STRIPE_API_KEY", x402Rail: x402Variable}

// settings returns the value of one of providerFlags, or of a variable, by its name.
type settings func(name string) string

func providerFlag(name, env, usage string) *cli.StringFlag {
	return &cli.StringFlag{Category: providerGroup, Name: name, EnvVars: []string{env}, Usage: usage}
}

// providerFlags are the flags of the commands that reconcile. Each has a variable, for the other commands.
func providerFlags() []cli.Flag {
	return []cli.Flag{
		providerFlag("provider", "COUNTERFOIL_RECONCILE", "the `NAMES` to ask"),
		providerFlag("upstream", "COUNTERFOIL_RECONCILE_UPSTREAM", "a rail's API `URL`"),
		providerFlag("exec", "COUNTERFOIL_RECONCILE_EXEC", "ask with `CMD`"),
		providerFlag("flight-time", "COUNTERFOIL_FLIGHT_TIME", "`TIME` in flight"),
		providerFlag("lookup-lag", "COUNTERFOIL_LOOKUP_LAG", "`TIME` to show up"),
		providerFlag("key-lifetime", "COUNTERFOIL_KEY_LIFETIME", "`TIME` keys last"),
		providerFlag("stripe-url", "COUNTERFOIL_STRIPE_URL", "another API `URL`"),
	}
}

// settingsOf reads providerFlags if the command has them, and else only their
// variables. The --provider of claim is another flag: it is part of the intent.
//
// A log with a settings file takes nothing from the environment, which may hold the
// credentials of another log's account. There, its payments would be found missing.
func settingsOf(c *cli.Context) settings {
	takesFlags := c.Command != nil && slices.ContainsFunc(c.Command.Flags, func(f cli.Flag) bool { return f.Names()[0] == "flight-time" })
	variables := map[string]string{}
	for _, f := range providerFlags() {
		variables[f.Names()[0]] = f.(*cli.StringFlag).EnvVars[0]
	}
	own := providersOf(c).own
	return func(name string) string {
		variable, isFlag := variables[name]
		switch {
		case isFlag && takesFlags && (own == nil || c.IsSet(name) && strings.TrimSpace(os.Getenv(variable)) != flagText(c, name)):
			return strings.TrimSpace(c.String(name))
		case own != nil:
			return own.get(name)
		}
		return strings.TrimSpace(os.Getenv(cmp.Or(variable, name)))
	}
}

// readProviders returns the providers that were named or, if none was, those whose
// variable is set. One that nobody named is asked only about payments that name it.
// The command of --exec gets env as further variables.
func readProviders(get settings, env []string) (providers []reconcile.Provider, err error) {
	names, exec := providerNames(get), get("exec")
	var commands []string
	for _, name := range names {
		if askedWhenSet[name] == "" && !isRail(name, exec != "") {
			commands = append(commands, name)
			continue
		}
		p, err := builtInProvider(get, name)
		if err != nil {
			return nil, err
		}
		if covers := p.Covers; len(commaList(get("provider"))) == 0 {
			p.Covers = func(a *receipt.Action) bool {
				return (a.Intent.Payment == nil || a.Intent.Payment.Provider != "") && covers(a)
			}
		}
		providers = append(providers, p)
	}
	switch {
	case exec == "" && len(commands) > 0:
		return nil, fmt.Errorf("the providers built in are %s; to ask %.40q, give --exec, or the path of a rail file", strings.Join(builtInNames(), ", "), commands[0])
	case exec != "" && len(commands) == 0:
		commands = []string{"exec"}
	}
	for _, name := range commands {
		providers = append(providers, command.Provider(name, exec, env...))
	}
	return providers, setTimings(get, providers)
}

func providerNames(get settings) (names []string) {
	for _, name := range commaList(get("provider")) {
		if !isRail(name, true) { // a file's name keeps its case
			name = strings.ToLower(name)
		}
		names = append(names, name)
	}
	for name, variable := range askedWhenSet {
		if len(commaList(get("provider"))) == 0 && len(commaList(get(variable))) > 0 {
			names = append(names, name)
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(names)))
}

func builtInNames() []string { return slices.Sorted(slices.Values(append(rail.Names(), x402Rail))) }

// setTimings applies settings such as "15m" or "stripe=15m,bank=72h".
func setTimings(get settings, providers []reconcile.Provider) error {
	for _, flag := range []string{"flight-time", "lookup-lag", "key-lifetime"} {
		for _, item := range commaList(get(flag)) {
			name, value, named := strings.Cut(item, "=")
			if !named {
				value = item
			}
			d, err := text.ParseSpan(folded(value))
			if err != nil || d < 0 || d > 366*24*time.Hour {
				return fmt.Errorf("--%s takes a time from 0s to a year, such as 15m or stripe=3d, not %.40q", flag, item)
			}
			used := !named
			for i := range providers {
				if p := &providers[i]; !named || folded(name) == p.Name {
					*map[string]*time.Duration{"flight-time": &p.FlightTime, "lookup-lag": &p.LookupLag, "key-lifetime": &p.KeyLifetime}[flag] = d
					used = true
				}
			}
			// A misspelt name would leave a shorter wait than was meant.
			if !used && !slices.Contains(builtInNames(), folded(name)) {
				return fmt.Errorf("--%s names %.40q, which is not among the providers", flag, name)
			}
		}
	}
	return nil
}

func commaList(s string) (items []string) {
	for item := range strings.SplitSeq(s, ",") {
		if item = strings.TrimSpace(item); item != "" {
			items = append(items, item)
		}
	}
	return items
}

// A providerSet is a log's one Reconciler, so that all its callers share one rate limit.
type providerSet struct {
	read sync.Once
	own  ownSettings // nil if the log has no settings file

	once       sync.Once
	reconciler *reconcile.Reconciler
	err        error
}

// shared is that of --log. Each log of serve --logs has its own, under this key.
var shared providerSet

type providerSetKey struct{}

func providersOf(c *cli.Context) *providerSet {
	if set, ok := c.Context.Value(providerSetKey{}).(*providerSet); ok {
		return set
	}
	shared.read.Do(func() {
		// A gateway has its own credential, and serve --logs no log of its own.
		if dir, err := logDir(c); err == nil && store.Scheme(dir) == "" && !c.IsSet("logs") && c.Command.Name != "gateway" {
			shared.own, shared.err = readOwnSettings(dir)
		}
	})
	return &shared
}

// reconcilerOf returns nil if no provider is configured.
func reconcilerOf(c *cli.Context) (*reconcile.Reconciler, error) {
	set := providersOf(c)
	set.once.Do(func() {
		if set.err != nil {
			return
		}
		var providers []reconcile.Provider
		if providers, set.err = readProviders(settingsOf(c), set.own.variables()); set.err == nil && len(providers) > 0 {
			set.reconciler = reconcile.New(providers...)
		}
		set.err = set.own.explain(set.err)
	})
	return set.reconciler, set.err
}

// askProvider is chain.Options.Reconcile for every command. With bad settings an
// unknown action stays blocked, with a warning, and everything else still works.
func askProvider(c *cli.Context) func(context.Context, *chain.Log, string) error {
	r, err := reconcilerOf(c)
	if err != nil {
		warn := sync.OnceFunc(func() { tell(c, "warning: the provider was not asked: %v", err) })
		return func(context.Context, *chain.Log, string) error {
			warn()
			return errors.New("the provider's settings are wrong")
		}
	}
	if r == nil {
		return nil
	}
	return r.OnClaim
}
