package jobs

import (
	"strconv"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/hutch/hutch/runtime/job"
)

type metrics struct {
	ended, builds *prometheus.CounterVec
	waited        prometheus.Histogram
}

func newMetrics(registry prometheus.Registerer, q *queue) metrics {
	factory := promauto.With(registry)
	gauge := func(name, help string, of func(waiting, running int) int) {
		factory.NewGaugeFunc(prometheus.GaugeOpts{Name: name, Help: help}, func() float64 { return float64(of(q.count())) })
	}
	gauge("hutch_jobs_pending", "Jobs that wait or run.", func(waiting, running int) int { return waiting + running })
	gauge("hutch_queue_length", "Jobs that wait for a worker.", func(waiting, _ int) int { return waiting })
	return metrics{
		ended:  factory.NewCounterVec(prometheus.CounterOpts{Name: "hutch_jobs_total", Help: "Jobs that have ended."}, []string{"status"}),
		builds: factory.NewCounterVec(prometheus.CounterOpts{Name: "hutch_builds_total", Help: "Programs that were compiled, or taken from the cache."}, []string{"cached"}),
		waited: factory.NewHistogram(prometheus.HistogramOpts{
			Name: "hutch_queue_wait_seconds", Help: "How long Jobs waited for a worker.", Buckets: prometheus.ExponentialBuckets(0.001, 4, 10),
		}),
	}
}

func (m metrics) count(result job.Result) {
	m.ended.WithLabelValues(string(result.Status)).Inc()
	if built := result.Compilation; built != nil {
		m.builds.WithLabelValues(strconv.FormatBool(built.Cached)).Inc()
	}
}
