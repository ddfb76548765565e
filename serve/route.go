package serve

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"runtime/debug"
	"strconv"
	"time"

	"github.com/kn/kn/serve/internal/refusal"
)

// A route is one kind of request.
type route struct {
	name   string // in metrics and logs
	method string // "" for any
	health bool   // it needs no key
	quiet  bool   // it is logged only for debugging, since machines ask for it all day
	answer func(*exchange) error
}

const unknownRoute = "unknown"

func (h *Handler) add(rt route, patterns ...string) {
	for _, pattern := range patterns {
		h.mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) { h.handle(&rt, w, r) })
	}
}

// handle does what all routes have in common.
func (h *Handler) handle(rt *route, w http.ResponseWriter, r *http.Request) {
	start, pool := time.Now(), h.requestsPool
	if rt.health {
		pool = h.healthPool
	}
	ctx, cancel := context.WithTimeout(r.Context(), h.config.Limits.Timeout)
	defer cancel()
	x := &exchange{
		Handler: h, route: rt, w: w, r: r, control: http.NewResponseController(w), ctx: ctx, memory: pool.Open(),
		status: http.StatusOK,
	}
	if r.ContentLength != 0 {
		_ = x.control.SetReadDeadline(start.Add(h.config.Limits.ClientTimeout)) // fails only if there is no connection
	}
	err := x.admitAndAnswer()
	x.memory.Close()
	if err != nil {
		x.refuse(err)
	}
	x.record(time.Since(start))
	if err != nil {
		x.discardBody()
	}
	if x.streamIsClosed() { // it may have closed just before a deadline was set
		_, _ = x.control.SetReadDeadline(time.Time{}), x.control.SetWriteDeadline(time.Time{})
	}
}

func (x *exchange) admitAndAnswer() (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic: %v\n%s", cause, debug.Stack())
		}
	}()
	access, rt := x.config.Access, x.route
	if err := access.checkBrowser(x.r); err != nil {
		return err
	} else if access.shareWithPage(x.w.Header(), x.r) {
		x.status = http.StatusNoContent
		x.w.WriteHeader(x.status)
		return nil
	}
	isSurplus := x.ctx.Value(surplusKey{}) != nil
	if isSurplus {
		x.w.Header().Set("Connection", "close")
	}
	if !rt.health {
		if err := access.checkKey(x.r); err != nil {
			return err
		} else if isSurplus {
			return refusal.Unavailable("the server has as many connections as it may: try again")
		}
	}
	if method := x.r.Method; rt.method != "" && method != rt.method && (method != http.MethodHead || rt.method != http.MethodGet) {
		x.w.Header().Set("Allow", rt.method)
		return refusal.New(http.StatusMethodNotAllowed, "the method must be %s", rt.method)
	}
	if isImmediate := rt.method == http.MethodGet && (rt.health || rt.quiet); !isImmediate { // those are never refused for load
		if err := x.memory.Take(requestBytes); err != nil {
			return err
		}
	}
	return rt.answer(x)
}

// record counts and logs a request. Nothing that the client wrote goes into either, nor does a refusal's message,
// which may quote it.
func (x *exchange) record(took time.Duration) {
	model := ""
	if x.slot != nil {
		model = x.slot.Name
	}
	x.metrics.requests.WithLabelValues(x.route.name, model, strconv.Itoa(x.status)).Inc()
	x.metrics.latency.WithLabelValues(x.route.name, model).Observe(took.Seconds())

	level := slog.LevelInfo
	if x.fault != nil {
		level = slog.LevelError
	} else if x.route.health || x.route.quiet {
		level = slog.LevelDebug
	}
	if !x.config.Logger.Enabled(x.ctx, level) {
		return
	}
	attributes := append(make([]slog.Attr, 0, 8),
		slog.String("route", x.route.name), slog.String("model", model), slog.Int("status", x.status),
		slog.Int64("microseconds", took.Microseconds()), slog.String("client", x.r.RemoteAddr))
	if x.tokens.input > 0 {
		attributes = append(attributes, slog.Int("input_tokens", x.tokens.input), slog.Int("generated_tokens", x.tokens.generated))
	}
	if x.fault != nil {
		attributes = append(attributes, slog.Any("error", x.fault))
	}
	x.config.Logger.LogAttrs(x.ctx, level, "request", attributes...)
}
