package service

import (
	"context"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/internal/engine"
)

// meters count what this node has answered.
type meters struct {
	calls, claims *prometheus.CounterVec
	seconds       *prometheus.HistogramVec
}

func newMeters() meters {
	m := meters{
		calls: prometheus.NewCounterVec(prometheus.CounterOpts{Name: "counterfoil_http_requests_total",
			Help: "Calls, by route and HTTP status."}, []string{"route", "code"}),
		claims: prometheus.NewCounterVec(prometheus.CounterOpts{Name: "counterfoil_claims_total",
			Help: "Claims over HTTP, by answer."}, []string{"answer"}),
		seconds: prometheus.NewHistogramVec(prometheus.HistogramOpts{Name: "counterfoil_http_request_duration_seconds",
			Help: "The time to answer, by route.", Buckets: prometheus.ExponentialBuckets(0.0005, 3, 11)}, []string{"route"}),
	}
	for _, answer := range []chain.Status{chain.Proceed, chain.Skip, chain.Pending, chain.Unknown, chain.Conflict, chain.Denied} {
		m.claims.WithLabelValues(string(answer))
	}
	return m
}

func (s *Server) registerLogMetrics() {
	s.Count(s.meters.claims)
	s.Metrics.MustRegister(logGauges{(*engine.Log)(s.Log)})
}

func (s *Server) registerProcessMetrics() {
	s.Metrics.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
}

// Count registers a metric that does not read the log. A Host shows it among its own too.
func (s *Server) Count(counter prometheus.Collector) {
	s.Metrics.MustRegister(counter)
	s.counters = append(s.counters, counter)
}

func (c *call) metrics() error {
	// A caller who may act as any agent can already read all that these count.
	if c.Agent != "" {
		return c.may(Auditors)
	}
	promhttp.HandlerFor(c.server.Metrics, promhttp.HandlerOpts{}).ServeHTTP(c, c.request)
	return nil
}

var (
	receiptsGauge = prometheus.NewDesc("counterfoil_receipts", "Receipts in the log.", nil, nil)
	actionsGauge  = prometheus.NewDesc("counterfoil_actions", "Actions in the log, by state.", []string{"state"}, nil)
	oldestGauge   = prometheus.NewDesc("counterfoil_oldest_unresolved_seconds",
		"The age of the oldest action that is unknown or disputed; 0 if there is none.", nil, nil)
)

// logGauges reads the log at each scrape, so it counts every writer's work.
type logGauges struct{ log *engine.Log }

func (logGauges) Describe(to chan<- *prometheus.Desc) {
	to <- receiptsGauge
	to <- actionsGauge
	to <- oldestGauge
}

func (g logGauges) Collect(to chan<- prometheus.Metric) {
	ctx, cancel := context.WithTimeout(context.Background(), headerTime)
	defer cancel()
	tally, err := g.log.Tally(ctx)
	if err != nil {
		to <- prometheus.NewInvalidMetric(receiptsGauge, err)
		return
	}
	collectTally(to, &tally, g.log.Now())
}

func collectTally(to chan<- prometheus.Metric, tally *engine.Tally, now time.Time) {
	var oldest time.Duration
	if !tally.Oldest.IsZero() {
		oldest = max(now.Sub(tally.Oldest), 0)
	}
	for status, n := range tally.Actions {
		to <- prometheus.MustNewConstMetric(actionsGauge, prometheus.GaugeValue, float64(n), string(status))
	}
	to <- prometheus.MustNewConstMetric(receiptsGauge, prometheus.GaugeValue, float64(tally.Receipts))
	to <- prometheus.MustNewConstMetric(oldestGauge, prometheus.GaugeValue, oldest.Seconds())
}
