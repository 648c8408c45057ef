package main

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"os"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/urfave/cli/v2"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/chain/reconcile"
	"github.com/counterfoil/counterfoil/chain/reconcile/stripe"
	"github.com/counterfoil/counterfoil/internal/service"
	"github.com/counterfoil/counterfoil/internal/shell"
	"github.com/counterfoil/counterfoil/receipt"
)

func init() {
	extendServe(append(providerFlags(), &cli.DurationFlag{Category: providerGroup, Name: "reconcile-every", Value: 30 * time.Second,
		Usage: "`TIME` between looks"}), serveReconciler)
}

func serveReconciler(c *cli.Context, s *service.Server) error {
	r, err := reconcilerOf(c)
	interval, secrets := c.Duration("reconcile-every"), commaList(os.Getenv("STRIPE_WEBHOOK_SECRET"))
	switch {
	case err != nil:
		return err
	case interval <= 0:
		return shell.Usage(c, "--reconcile-every must be above zero")
	}
	s.Handle("POST /actions/{ref}/reconcile", service.Operators, reconcileNow(r, s))
	if r == nil {
		if len(secrets) > 0 {
			s.Logger.Warn("Stripe's webhooks are off: STRIPE_WEBHOOK_SECRET needs STRIPE_API_KEY")
		}
		return nil
	}
	if len(secrets) > 0 {
		s.Handle("POST /webhooks/stripe", service.Anyone, stripe.Webhook(r, s.Log, secrets...))
	}
	looks := prometheus.NewCounterVec(prometheus.CounterOpts{Name: "counterfoil_reconcile_looks_total",
		Help: "Looks at a provider's records in the background, by verdict."}, []string{"provider", "verdict"})
	s.Metrics.MustRegister(looks)
	s.Go(func(ctx context.Context) {
		r.Watch(ctx, s.Log, interval, func(result reconcile.Result, err error) {
			if err != nil {
				s.Logger.Error("reconciling failed", "error", err)
			} else if result.Provider != "" {
				looks.WithLabelValues(result.Provider, string(result.Verdict)).Inc()
				s.Logger.Log(ctx, levelOf(&result), "reconciled", "action_ref", result.Action.Ref, "verdict", result.Verdict,
					"state", result.Action.State, "reason", result.Reason)
			}
		})
	})
	return nil
}

// reconcileNow looks one action up, for an operator, and answers with the result.
func reconcileNow(r *reconcile.Reconciler, s *service.Server) http.HandlerFunc {
	return func(w http.ResponseWriter, req *http.Request) {
		fail := func(status int, message string) {
			w.WriteHeader(status)
			_ = shell.JSON(w, map[string]string{"detail": message})
		}
		if w.Header().Set("Content-Type", "application/json"); r == nil {
			fail(http.StatusNotImplemented, "the service has no provider to ask; start it with --provider or --exec")
			return
		}
		result, err := r.Ask(req.Context(), s.Log, req.PathValue("ref"))
		switch _, refused := errors.AsType[*receipt.Error](err); {
		case errors.Is(err, chain.ErrNoAction):
			fail(http.StatusNotFound, err.Error())
		case refused:
			fail(http.StatusUnprocessableEntity, err.Error())
		case err != nil:
			fail(http.StatusServiceUnavailable, err.Error())
		default:
			_ = shell.JSON(w, result)
		}
	}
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
