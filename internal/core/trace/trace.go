// Package trace carries a record of kernel launches from a backend to whoever asked for it, by way of the context.
package trace

import (
	"context"
	"time"

	"github.com/kn/kn/internal/core/ir"
)

// An Event is one launch of a kernel.
type Event struct {
	Kernel     any // the same for every launch of one kernel
	Name       string
	Source     *ir.Source
	Start, End time.Time
	// Operations counts the arithmetic of the plain algorithm, and Bytes the distinct memory read and written.
	Operations, Bytes float64
}

// A Log gathers the events of one run at a time.
type Log struct{ Events []Event }

type key struct{}

// With returns a context under which backends append to log.
func With(ctx context.Context, log *Log) context.Context { return context.WithValue(ctx, key{}, log) }

// From returns the log of a context, or nil.
func From(ctx context.Context) *Log {
	log, _ := ctx.Value(key{}).(*Log)
	return log
}
