package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/chain/reconcile"
	"github.com/counterfoil/counterfoil/internal/provider/command"
	"github.com/counterfoil/counterfoil/internal/provider/rail"
	"github.com/counterfoil/counterfoil/internal/store"
	"github.com/counterfoil/counterfoil/receipt"
)

const providerGroup = "Providers:"

// A providerKind is a provider that is built in.
type providerKind struct {
	// Each flag needs an environment variable, since most commands do not take it.
	flags []*cli.StringFlag
	// ready says whether it has what it needs, such as a key.
	ready func(settings) bool
	build func(settings) (reconcile.Provider, error)
}

var providerKinds = map[string]providerKind{
	"stripe": stripeKind,
	"x402":   x402Kind,
}

// settings returns the value of one of providerFlags, or of a variable, by its name.
type settings func(name string) string

func providerFlag(name, env, usage string) *cli.StringFlag {
	return &cli.StringFlag{Category: providerGroup, Name: name, EnvVars: []string{env}, Usage: usage}
}

// providerFlags are the flags of the commands that reconcile.
func providerFlags() []cli.Flag {
	flags := []cli.Flag{
		providerFlag("provider", "COUNTERFOIL_RECONCILE", "the `NAMES` to ask"),
		providerFlag("upstream", "COUNTERFOIL_RECONCILE_UPSTREAM", "a rail's API `URL`"),
		providerFlag("exec", "COUNTERFOIL_RECONCILE_EXEC", "ask with `CMD`"),
		providerFlag("flight-time", "COUNTERFOIL_FLIGHT_TIME", "`TIME` in flight"),
		providerFlag("lookup-lag", "COUNTERFOIL_LOOKUP_LAG", "`TIME` to show up"),
		providerFlag("key-lifetime", "COUNTERFOIL_KEY_LIFETIME", "`TIME` keys last"),
	}
	for _, name := range slices.Sorted(maps.Keys(providerKinds)) {
		for _, f := range providerKinds[name].flags {
			flags = append(flags, new(*f))
		}
	}
	return flags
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

// readProviders returns the providers that were named or, if none was, those that
// are ready. One that nobody named is asked only about payments that name it.
// The command of --exec gets env as further variables.
func readProviders(get settings, env []string) (providers []reconcile.Provider, err error) {
	names, exec := commaList(get("provider")), get("exec")
	for i, name := range names {
		if !isRail(name, true) { // a file's name keeps its case
			names[i] = strings.ToLower(name)
		}
	}
	slices.Sort(names)
	names = slices.Compact(names)
	if providers, err = outsideProviders(get, names, exec, env); err != nil {
		return nil, err
	}
	for _, name := range slices.Sorted(maps.Keys(providerKinds)) {
		kind, named := providerKinds[name], slices.Contains(names, name)
		if !named && (len(names) > 0 || !kind.ready(get)) {
			continue
		}
		p, err := kind.build(get)
		if err != nil {
			return nil, err
		}
		if covers := p.Covers; !named {
			p.Covers = func(a *receipt.Action) bool {
				return (a.Intent.Payment == nil || a.Intent.Payment.Provider != "") && (covers == nil || covers(a))
			}
		}
		providers = append(providers, p)
	}
	return providers, setTimings(get, providers)
}

// outsideProviders returns the providers that are not among providerKinds: rails, and
// the command of --exec for every other name.
func outsideProviders(get settings, names []string, exec string, env []string) (providers []reconcile.Provider, _ error) {
	var others []string
	for _, name := range names {
		if _, known := providerKinds[name]; known {
			continue
		} else if !isRail(name, exec != "") {
			others = append(others, name)
			continue
		}
		p, err := railProvider(get, name)
		if err != nil {
			return nil, err
		}
		providers = append(providers, p)
	}
	switch {
	case exec == "" && len(others) > 0:
		builtIn := slices.Compact(slices.Sorted(slices.Values(append(rail.Names(), slices.Collect(maps.Keys(providerKinds))...))))
		return nil, fmt.Errorf("the providers built in are %s; to ask %.40q, give --exec, or the path of a rail file", strings.Join(builtIn, ", "), others[0])
	case exec != "" && len(others) == 0:
		others = []string{"exec"}
	}
	for _, name := range others {
		providers = append(providers, command.Provider(name, exec, env...))
	}
	return providers, nil
}

// setTimings applies settings such as "15m" or "stripe=15m,bank=72h".
func setTimings(get settings, providers []reconcile.Provider) error {
	for _, flag := range []string{"flight-time", "lookup-lag", "key-lifetime"} {
		for _, item := range commaList(get(flag)) {
			name, value, named := strings.Cut(item, "=")
			if !named {
				value = item
			}
			d, err := time.ParseDuration(folded(value))
			if digits, inDays := strings.CutSuffix(folded(value), "d"); inDays {
				var days uint64
				days, err = strconv.ParseUint(digits, 10, 16)
				d = time.Duration(days) * 24 * time.Hour
			}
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
			if _, known := providerKinds[folded(name)]; !used && !known && !slices.Contains(rail.Names(), folded(name)) {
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
