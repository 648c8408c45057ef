package main

import (
	"context"
	"math"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/urfave/cli/v2"

	"github.com/counterfoil/counterfoil/internal/anchor"
	"github.com/counterfoil/counterfoil/internal/cli/shell"
	"github.com/counterfoil/counterfoil/internal/service"
)

func scheduleFlags() []cli.Flag {
	every := &cli.DurationFlag{Name: "anchor-every", Value: time.Hour, Usage: "the `TIME` between anchors"}
	return shell.Group("Anchors:", append(targetFlags(), every)...)
}

func planAnchors(c *cli.Context) (mount, error) {
	targets, err := anchorTargets(c)
	every := c.Duration("anchor-every")
	switch {
	case err != nil:
		return nil, err
	case every <= 0:
		return nil, shell.Usage(c, "--anchor-every must be above zero")
	case len(targets) == 0 && c.IsSet("anchor-every") && !c.IsSet("logs"): // under --logs, each log may name its own
		return nil, shell.Usage(c, "--anchor-every needs --witness, --tsa or --evm")
	}
	var mounts []mount
	for _, t := range targets {
		mounts = append(mounts, anchorEvery(t, every))
	}
	return mountAll(mounts), nil
}

func anchorEvery(t anchor.Target, every time.Duration) mount {
	schedule, labels := &anchor.Schedule{Target: t, Every: every}, prometheus.Labels{"type": t.Type(), "target": t.Name()}
	failures := prometheus.NewCounter(prometheus.CounterOpts{Name: "counterfoil_anchor_failures_total", Help: "Tries to anchor that failed.", ConstLabels: labels})
	return func(s *service.Server) {
		s.Count(failures)
		measureAnchors(s, t, labels)
		s.Every(min(every, time.Minute), func(ctx context.Context) time.Time {
			next, err := schedule.Round(ctx, s.Log)
			if err != nil {
				failures.Inc()
				s.Logger.Warn("anchoring failed", "type", t.Type(), "target", t.Name(), "error", err.Error(), "retry", time.Until(next).Round(time.Second))
			}
			return next
		})
	}
}

// measureAnchors registers a target's gauges. They are read from the log, so
// they are right after a restart too.
func measureAnchors(s *service.Server, t anchor.Target, labels prometheus.Labels) {
	gauge := func(name, help string, value func(anchor.Standing) float64) prometheus.Collector {
		return prometheus.NewGaugeFunc(prometheus.GaugeOpts{Name: name, Help: help, ConstLabels: labels}, func() float64 {
			ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
			defer cancel()
			standing, err := anchor.StandingWith(ctx, s.Log, t)
			if err != nil {
				return math.NaN()
			}
			return value(standing)
		})
	}
	s.Metrics.MustRegister(
		gauge("counterfoil_anchor_age_seconds", "Age of the last anchor; +Inf if there is none.", func(at anchor.Standing) float64 {
			if at.Last.Size == 0 {
				return math.Inf(1)
			}
			return time.Since(at.Last.Time).Seconds()
		}),
		gauge("counterfoil_anchor_due", "1 if the log has grown since the last anchor by more than its own anchoring.", func(at anchor.Standing) float64 {
			if at.Due {
				return 1
			}
			return 0
		}))
}
