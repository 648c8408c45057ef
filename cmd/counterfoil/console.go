package main

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/urfave/cli/v2"

	"github.com/counterfoil/counterfoil/internal/cli/shell"
	"github.com/counterfoil/counterfoil/internal/service"
	"github.com/counterfoil/counterfoil/internal/service/alert"
	"github.com/counterfoil/counterfoil/internal/service/console"
)

func consoleFlags() []cli.Flag {
	return shell.Group("Console and notifications:",
		&cli.StringFlag{Name: "approver-key", Usage: "sign approvals with the key in `FILE`"},
		&cli.StringFlag{Name: "console-url", Usage: "the `URL` at which people reach it"},
		&cli.StringFlag{Name: "notify-url", EnvVars: []string{"COUNTERFOIL_NOTIFY_URL"}, Usage: "post to `URL`"},
		&cli.StringFlag{Name: "notify-slack", EnvVars: []string{"COUNTERFOIL_NOTIFY_SLACK"}, Usage: "post to a Slack webhook's `URL`"},
		&cli.StringFlag{Name: "notify-discord", EnvVars: []string{"COUNTERFOIL_NOTIFY_DISCORD"}, Usage: "post to a Discord webhook's `URL`"},
		&cli.StringFlag{Name: "notify-pagerduty", EnvVars: []string{"COUNTERFOIL_NOTIFY_PAGERDUTY"}, Usage: "page with this integration `KEY`"},
		&cli.StringFlag{Name: "pagerduty-url", Usage: "its Events API, if that is at another `URL`"},
		&cli.StringFlag{Name: "notify-exec", Usage: "run `CMD`, with the message on stdin"},
		&cli.DurationFlag{Name: "notify-after", Usage: "first let it wait for `TIME`"},
		&cli.StringFlag{Name: "notify-state", Usage: "keep what was sent in `FILE`"},
	)
}

func planConsole(c *cli.Context) (_ mount, err error) {
	if c.Bool("sidecar") { // it has no tokens, so nobody could log in
		// Their variables are ignored, since a sidecar inherits its parent's environment.
		given := func(flag string) bool { return c.IsSet(flag) && !inherited(c, flag) }
		if c.IsSet("notify-exec") || c.IsSet("approver-key") || slices.ContainsFunc([]string{"notify-url", "notify-slack", "notify-discord", "notify-pagerduty"}, given) {
			return nil, shell.Usage(c, "--sidecar has no console and tells nobody; it takes no --approver-key, --notify-url or other --notify flag")
		}
		return mountAll(nil), nil
	}
	if err := checkConsoleFlags(c); err != nil {
		return nil, err
	}
	address, err := consoleURL(c)
	if err != nil {
		return nil, err
	}
	config := console.Config{Secure: strings.HasPrefix(address, "https:")}
	if config.Tokens, err = tokensPath(c); err != nil {
		return nil, err
	}
	if config.Reconciler, err = reconcilerOf(c); err != nil {
		return nil, err
	}
	if c.IsSet("approver-key") {
		if config.Approver, err = shell.PrivateKey(c, "approver-key"); err != nil {
			return nil, err
		}
	}
	notifier, err := planNotifier(c, address, cmp.Or(c.String("notify-state"), filepath.Join(filepath.Dir(config.Tokens), "notified.txt")))
	return func(s *service.Server) {
		console.Mount(s, config)
		notifier(s)
	}, err
}

func checkConsoleFlags(c *cli.Context) error {
	return notEmpty(c, "approver-key", "console-url", "notify-url", "notify-slack", "notify-discord", "notify-pagerduty", "pagerduty-url", "notify-exec", "notify-state")
}

// consoleURL returns what a link to the console starts with.
func consoleURL(c *cli.Context) (string, error) {
	if c.IsSet("console-url") {
		u, err := url.Parse(strings.TrimRight(strings.TrimSpace(c.String("console-url")), "/"))
		if err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" || *u != (url.URL{Scheme: u.Scheme, Host: u.Host}) {
			return "", shell.Usage(c, "--console-url takes a scheme and a host with no path, such as https://counterfoil.example.com")
		}
		return u.String(), nil
	}
	host, port, _ := net.SplitHostPort(c.String("listen"))
	if host == "" || net.ParseIP(host).IsUnspecified() {
		host, _ = os.Hostname()
	}
	if c.IsSet("tls-cert") {
		return "https://" + net.JoinHostPort(host, port), nil
	}
	return "http://" + net.JoinHostPort(host, port), nil
}

// notifierChannels opens the channels that the flags name, and checks the flags that go with them.
func notifierChannels(c *cli.Context, address string) (channels []alert.Channel, _ error) {
	if c.IsSet("pagerduty-url") && !c.IsSet("notify-pagerduty") {
		return nil, shell.Usage(c, "--pagerduty-url goes with --notify-pagerduty")
	}
	for _, way := range []struct {
		flag string
		open func(string) (alert.Channel, error)
	}{
		{"notify-url", alert.Webhook},
		{"notify-slack", alert.Slack},
		{"notify-discord", alert.Discord},
		{"notify-pagerduty", func(key string) (alert.Channel, error) {
			return alert.PagerDuty(cmp.Or(c.String("pagerduty-url"), alert.PagerDutyURL), key)
		}},
		{"notify-exec", func(line string) (alert.Channel, error) { return alert.Command(line), nil }},
	} {
		if !c.IsSet(way.flag) {
			continue
		}
		channel, err := way.open(c.String(way.flag))
		if err != nil {
			return nil, fmt.Errorf("--%s: %w", way.flag, err)
		}
		channels = append(channels, channel)
	}
	switch {
	case len(channels) == 0 && (c.IsSet("notify-after") || c.IsSet("notify-state")) && !c.IsSet("logs"): // under --logs, each log may name its own
		return nil, shell.Usage(c, "nobody would be told; add --notify-url or --notify-exec")
	case c.Duration("notify-after") < 0:
		return nil, shell.Usage(c, "--notify-after must not be below zero")
	case len(channels) > 0 && strings.HasSuffix(address, ":0"):
		return nil, shell.Usage(c, "a notification needs a link; give --console-url, or a port in --listen")
	}
	return channels, nil
}

func planNotifier(c *cli.Context, address, sentFile string) (_ mount, err error) {
	n := &alert.Notifier{After: c.Duration("notify-after")}
	if n.Channels, err = notifierChannels(c, address); err != nil || len(n.Channels) == 0 {
		return mountAll(nil), err
	}
	if n.Told, err = alert.OpenSent(sentFile); err != nil {
		return nil, fmt.Errorf("%w; choose another file with --notify-state", err)
	}
	tries := prometheus.NewCounterVec(prometheus.CounterOpts{Name: "counterfoil_notifications_total",
		Help: "Tries to tell a person, by result."}, []string{"channel", "result"})
	return func(s *service.Server) {
		s.Count(tries)
		n.Console, n.Report = address+s.Base(), reportTries(s.Logger, tries)
		s.Every(alert.LookEvery, func(ctx context.Context) time.Time {
			next, err := n.Round(ctx, s.Log)
			if err != nil && ctx.Err() == nil {
				s.Logger.Error("notifying failed", "error", err)
			}
			return next
		})
	}, nil
}

func reportTries(logger *slog.Logger, tries *prometheus.CounterVec) func(string, *alert.Item, error) {
	return func(channel string, item *alert.Item, err error) {
		if err != nil {
			tries.WithLabelValues(channel, "failed").Inc()
			logger.Error("notifying failed, and will be tried again", "channel", channel, "id", item.ID, "error", err)
			return
		}
		tries.WithLabelValues(channel, "delivered").Inc()
		if item.Kind == "" {
			logger.Info("closed the incident", "channel", channel, "id", item.ID)
			return
		}
		logger.Info("notified", "channel", channel, "id", item.ID, "page", item.Path())
	}
}
