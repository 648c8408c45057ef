package main

import (
	"errors"
	"net"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	sdk "github.com/stripe/stripe-go/v85"
	"github.com/urfave/cli/v2"

	"github.com/counterfoil/counterfoil/chain/reconcile"
	"github.com/counterfoil/counterfoil/chain/reconcile/stripe"
)

var stripeKind = providerKind{
	flags: []*cli.StringFlag{providerFlag("stripe-url", "COUNTERFOIL_STRIPE_URL", "another API `URL`")},
	ready: func(settings) bool { return stripeKey() != "" },
	build: stripeProvider,
}

// stripeKey has no flag, because other users can read a command line.
func stripeKey() string { return strings.TrimSpace(os.Getenv("STRIPE_API_KEY")) }

func stripeProvider(get settings) (reconcile.Provider, error) {
	if stripeKey() == "" {
		return reconcile.Provider{}, errors.New("set STRIPE_API_KEY to a key that can read PaymentIntents, Charges, Refunds and the balance")
	}
	config := &sdk.BackendConfig{HTTPClient: &http.Client{Timeout: 30 * time.Second}, EnableTelemetry: new(false),
		LeveledLogger: &sdk.LeveledLogger{Level: sdk.LevelNull}}
	if address := get("stripe-url"); address != "" {
		u, err := url.Parse(address)
		if err != nil || u.Host == "" || u.Scheme != "https" && (u.Scheme != "http" || u.Hostname() != "localhost" && !net.ParseIP(u.Hostname()).IsLoopback()) {
			return reconcile.Provider{}, errors.New("the address of Stripe must be an https URL, or http on this machine")
		}
		config.URL = new(strings.TrimSuffix(strings.TrimRight(address, "/"), "/v1"))
	}
	return stripe.Provider(sdk.NewClient(stripeKey(), sdk.WithBackends(sdk.NewBackendsWithConfig(config)))), nil
}
