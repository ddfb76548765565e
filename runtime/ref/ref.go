// Package ref is the reference backend: a plain evaluator that defines what each operation means.
//
// It is kept simple so that it can judge the other backends. It runs a model's own steps, with no optimisation. It uses
// one thread, sums floats in float64, and is tens of times slower than package cpu.
package ref

import (
	"github.com/kn/kn/internal/core/backend"
	"github.com/kn/kn/internal/core/eval"
	"github.com/kn/kn/runtime"
)

// New returns the reference backend, for kn.WithBackend. It holds nothing that needs closing.
func New() *runtime.Backend { return backend.New[runtime.Backend](eval.Engine{}) }
