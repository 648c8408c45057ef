package main

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/urfave/cli/v2"

	"github.com/counterfoil/counterfoil/chain/reconcile"
	"github.com/counterfoil/counterfoil/chain/reconcile/stripe"
	"github.com/counterfoil/counterfoil/internal/cli/shell"
	"github.com/counterfoil/counterfoil/internal/service"
	"github.com/counterfoil/counterfoil/receipt"
)

func reconcilerFlags() []cli.Flag { return append(providerFlags(), reconcileEveryFlag()) }

func reconcileEveryFlag() cli.Flag {
	return &cli.DurationFlag{Category: providerGroup, Name: "reconcile-every", Value: 30 * time.Second, Usage: "`TIME` between looks"}
}

func planReconciler(c *cli.Context) (mount, error) {
	r, err := reconcilerOf(c)
	interval, secrets := c.Duration("reconcile-every"), commaList(settingsOf(c)("STRIPE_WEBHOOK_SECRET"))
	switch {
	case err != nil:
		return nil, err
	case interval <= 0:
		return nil, shell.Usage(c, "--reconcile-every must be above zero")
	case r == nil && strings.TrimSpace(os.Getenv("STRIPE_API_KEY")) != "" && providersOf(c).own != nil && !c.Bool("sidecar"): // a sidecar inherits its parent's
		return nil, providersOf(c).own.explain(errors.New("STRIPE_API_KEY would not be used"))
	case r == nil:
		return func(s *service.Server) {
			if len(secrets) > 0 {
				s.Logger.Warn("Stripe's webhooks are off: STRIPE_WEBHOOK_SECRET needs STRIPE_API_KEY")
			}
		}, nil
	}
	rails, err := railFiles(settingsOf(c))
	if err != nil {
		return nil, err
	}
	looks := prometheus.NewCounterVec(prometheus.CounterOpts{Name: "counterfoil_reconcile_looks_total",
		Help: "Looks at a provider's records in the background, by verdict."}, []string{"provider", "verdict"})
	round := r.Rounds(interval)
	return func(s *service.Server) {
		if s.Reconciler, s.Rails = r, rails; len(secrets) > 0 {
			s.Webhook = stripe.Webhook(r, s.Log, secrets...)
		}
		s.Count(looks)
		s.Every(interval, func(ctx context.Context) time.Time {
			return round(ctx, s.Log, func(result reconcile.Result, err error) {
				if err != nil {
					s.Logger.Error("reconciling failed", "error", err)
				} else if result.Provider != "" {
					looks.WithLabelValues(result.Provider, string(result.Verdict)).Inc()
					s.Logger.Log(ctx, levelOf(&result), "reconciled", "action_ref", result.Action.Ref, "verdict", result.Verdict,
						"state", result.Action.State, "reason", result.Reason)
				}
			})
		})
	}, nil
}

func levelOf(result *reconcile.Result) slog.Level {
	switch {
	case result.Code == "lookup_failed" || result.Recorded && result.Action.State == receipt.Disputed:
		return slog.LevelWarn
	case result.Recorded:
		return slog.LevelInfo
	}
	return slog.LevelDebug
}
