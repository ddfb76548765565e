package backend

import (
	"context"
	"time"

	"github.com/kn/kn/internal/core/ir"
)

// A TraceEvent is one launch of a kernel.
type TraceEvent struct {
	Kernel     any // the same for every launch of one kernel
	Name       string
	Source     *ir.Source
	Start, End time.Time
	// Operations counts the arithmetic of the plain algorithm, and Bytes the distinct memory read and written.
	Operations, Bytes float64
}

// A Trace gathers the events of one run at a time.
type Trace struct{ Events []TraceEvent }

type traceKey struct{}

// WithTrace returns a context under which backends append to log.
func WithTrace(ctx context.Context, log *Trace) context.Context {
	return context.WithValue(ctx, traceKey{}, log)
}

// TraceOf returns the log of a context, or nil.
func TraceOf(ctx context.Context) *Trace {
	log, _ := ctx.Value(traceKey{}).(*Trace)
	return log
}
