package service

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/counterfoil/counterfoil/internal/engine"
)

var (
	upGauge   = prometheus.NewDesc("counterfoil_log_up", "1 if the log could be read when it was last tried, and else 0.", nil, nil)
	openGauge = prometheus.NewDesc("counterfoil_logs_open", "Logs that are open.", nil, nil)
)

// hostGauges shows what was last seen of each log, so that a scrape opens none.
type hostGauges struct{ *Host }

func (hostGauges) Describe(chan<- *prometheus.Desc) {} // the logs come and go

func (h hostGauges) Collect(to chan<- prometheus.Metric) {
	open := 0
	for _, t := range h.all() {
		h.mu.Lock()
		if t.spell != nil && t.spell.open {
			open++
		}
		known := lastKnown{t.err, t.tally, t.counters}
		h.mu.Unlock()
		prometheus.WrapCollectorWith(prometheus.Labels{"log": t.name}, known).Collect(to)
	}
	to <- prometheus.MustNewConstMetric(openGauge, prometheus.GaugeValue, float64(open))
}

type lastKnown struct {
	err      error
	tally    *engine.Tally
	counters []prometheus.Collector
}

func (lastKnown) Describe(chan<- *prometheus.Desc) {}

func (k lastKnown) Collect(to chan<- prometheus.Metric) {
	if k.err != nil {
		to <- prometheus.MustNewConstMetric(upGauge, prometheus.GaugeValue, 0)
	} else if k.tally != nil {
		to <- prometheus.MustNewConstMetric(upGauge, prometheus.GaugeValue, 1)
	}
	if k.tally != nil {
		collectTally(to, k.tally, time.Now())
	}
	for _, c := range k.counters {
		c.Collect(to)
	}
}
