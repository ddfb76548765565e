// Package serve answers requests for models in the protocols that clients already speak: the Open Inference Protocol
// of KServe and Triton, over HTTP and gRPC; OpenAI's for embeddings and generated text; and Cohere's for reranking.
//
// Make a [Handler] with [New], and call [Handler.Load]. Then mount it in a server of your own, or call [Handler.Serve].
package serve

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/kn/kn/runtime/cpu"
	"github.com/kn/kn/serve/internal/budget"
	"github.com/kn/kn/serve/internal/refusal"
)

// A Handler serves some models. gRPC needs a server that speaks HTTP/2.
type Handler struct {
	config      Config
	ownsBackend bool
	mux         *http.ServeMux
	metrics     *metrics
	started     time.Time

	division     division
	requestsPool *budget.Pool
	// healthPool is for gRPC's calls about health. It is apart, so that a busy server does not pass for dead, and so
	// that requests without a key cannot take from those with one.
	healthPool *budget.Pool

	slots   []*slot // in the order of config.Models
	loading sync.Mutex
	closed  atomic.Bool
}

// New returns a handler that is live but not ready: it refuses requests for a model until [Handler.Load] has loaded it.
func New(config Config) (*Handler, error) {
	var err error
	config.Limits, err = config.Limits.orDefaults()
	if err := errors.Join(err, checkNames(config.Models), config.Access.validate()); err != nil {
		return nil, err
	} else if config.ModelLimits.MemoryBytes < 0 {
		return nil, fmt.Errorf("the limit MemoryBytes is %d, but cannot be negative", config.ModelLimits.MemoryBytes)
	}
	config.Logger = cmp.Or(config.Logger, slog.Default())
	config.Access.Origins, config.Access.Hosts = slices.Clone(config.Access.Origins), slices.Clone(config.Access.Hosts)
	h := &Handler{config: config, ownsBackend: config.Backend == nil, mux: http.NewServeMux(), division: divide(config.ModelLimits)}
	if h.ownsBackend {
		h.config.Backend = cpu.New()
	}
	h.requestsPool, h.healthPool = budget.NewPool(h.division.requests), budget.NewPool(256*requestBytes)
	h.metrics, h.started = newMetrics(h.requestsPool), time.Now()
	for _, m := range config.Models {
		h.slots = append(h.slots, &slot{Model: m, metrics: h.metrics.forModel(m.Name)})
	}

	h.addInferenceRoutes()
	h.addGRPCRoutes()
	h.addTextRoutes()
	h.add(route{name: "metrics", method: http.MethodGet, quiet: true, answer: h.metrics.answer}, "/metrics")
	h.add(route{name: unknownRoute, answer: func(x *exchange) error {
		return refusal.New(http.StatusNotFound, "this server has nothing at %.200q", x.r.URL.Path)
	}}, "/")
	return h, nil
}

// ServeHTTP implements [http.Handler].
func (h *Handler) ServeHTTP(w http.ResponseWriter, r *http.Request) { h.mux.ServeHTTP(w, r) }

// Close waits for the requests that are using a model, and frees the models. Later requests get a 503.
func (h *Handler) Close() error {
	h.loading.Lock()
	defer h.loading.Unlock()
	if h.closed.Swap(true) {
		return nil
	}
	for _, s := range h.slots {
		s.replace(nil)
	}
	var err error
	for _, s := range h.slots {
		s.retiring.Wait()
		err = errors.Join(err, s.closeError)
	}
	if h.ownsBackend {
		err = errors.Join(err, h.config.Backend.Close())
	}
	return err
}
