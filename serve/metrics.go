package serve

import (
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/kn/kn/serve/internal/budget"
)

// metrics has a registry of its own, so that a program can have several handlers.
// No label takes its value from a client, who could otherwise make any number of series.
type metrics struct {
	page                      http.Handler
	requests, tokens, loads   *prometheus.CounterVec
	latency, waited, batching *prometheus.HistogramVec
	waiting                   *prometheus.GaugeVec
}

func newMetrics(pool *budget.Pool) *metrics {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	factory := promauto.With(registry)
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return factory.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
	}
	histogram := func(name, help string, buckets []float64, labels ...string) *prometheus.HistogramVec {
		return factory.NewHistogramVec(prometheus.HistogramOpts{Name: name, Help: help, Buckets: buckets}, labels)
	}
	factory.NewGaugeFunc(
		prometheus.GaugeOpts{Name: "kn_request_memory_bytes", Help: "Memory that is set aside for the requests in flight."},
		func() float64 { return float64(pool.Used()) })
	seconds := []float64{.0001, .00025, .0005, .001, .0025, .005, .01, .025, .05, .1, .25, .5, 1, 2.5, 5, 10, 30, 60, 180, 600}
	return &metrics{
		page:     promhttp.HandlerFor(registry, promhttp.HandlerOpts{MaxRequestsInFlight: 8}),
		requests: counter("kn_requests_total", "Requests, by the HTTP status or its like in gRPC.", "route", "model", "code"),
		tokens:   counter("kn_tokens_total", "Tokens that were read as input, or generated.", "model", "kind"),
		loads:    counter("kn_model_loads_total", "Attempts to load a model.", "model", "result"),
		latency:  histogram("kn_request_duration_seconds", "Time from a request's headers to its answer.", seconds, "route", "model"),
		waited:   histogram("kn_queue_duration_seconds", "Time that requests waited for a model.", seconds, "model"),
		batching: histogram("kn_batch_size", "Requests that were joined in one run.", prometheus.ExponentialBuckets(1, 2, 9), "model"),
		waiting: factory.NewGaugeVec(
			prometheus.GaugeOpts{Name: "kn_queue_length", Help: "Requests that are waiting for a model."}, []string{"model"}),
	}
}

func (m *metrics) answer(x *exchange) error {
	x.hurryClient()
	m.page.ServeHTTP(x.w, x.r)
	return nil
}

// modelMetrics are the series of one model. It observes the model's queues.
type modelMetrics struct {
	waiting                      prometheus.Gauge
	waited, batching             prometheus.Observer
	inputTokens, generatedTokens prometheus.Counter
	loaded, failed               prometheus.Counter
}

func (m *metrics) forModel(name string) *modelMetrics {
	return &modelMetrics{
		waiting: m.waiting.WithLabelValues(name), waited: m.waited.WithLabelValues(name), batching: m.batching.WithLabelValues(name),
		inputTokens: m.tokens.WithLabelValues(name, "input"), generatedTokens: m.tokens.WithLabelValues(name, "generated"),
		loaded: m.loads.WithLabelValues(name, "loaded"), failed: m.loads.WithLabelValues(name, "failed"),
	}
}

func (m *modelMetrics) Waiting(change int)     { m.waiting.Add(float64(change)) }
func (m *modelMetrics) Waited(d time.Duration) { m.waited.Observe(d.Seconds()) }
func (m *modelMetrics) Running(jobs int)       { m.batching.Observe(float64(jobs)) }

func (x *exchange) countTokens(input, generated int) {
	x.tokens.input += input
	x.tokens.generated += generated
	x.slot.metrics.inputTokens.Add(float64(input))
	x.slot.metrics.generatedTokens.Add(float64(generated))
}
