// Package kn runs tensor graphs: ONNX models, or graphs built in Go with package graph.
//
// Get a [Model] from [Open] or [Compile], call [Model.Run] or [Model.RunInto] from any number of goroutines, and
// close it. Models run on the CPU unless [WithBackend] says otherwise.
package kn

import (
	"errors"
	"fmt"

	"github.com/kn/kn/graph"
	"github.com/kn/kn/internal/backend"
	"github.com/kn/kn/internal/exec"
	"github.com/kn/kn/internal/guard"
	"github.com/kn/kn/internal/ir"
	"github.com/kn/kn/limits"
	"github.com/kn/kn/runtime"
	"github.com/kn/kn/runtime/cpu"
)

// The kinds of error to test for with [errors.Is]. See also [limits.ErrExceeded] and [onnx.UnsupportedError].
var (
	// ErrInput means that the tensors given to a run are at fault: one is missing, unknown, or of the wrong type or
	// sizes, or their contents lead to an index out of range or an integer division by zero.
	ErrInput = backend.ErrInput
	// ErrClosed means that the model or its backend has been closed.
	ErrClosed = backend.ErrClosed
)

// Backend is a place where models run. Each package under runtime provides one. Its methods are Name and Close.
type Backend = runtime.Backend

// An Option changes how a model is compiled.
type Option func(*settings)

type settings struct {
	backend     *Backend
	hasBackend  bool
	threads     int
	unoptimized bool
	limits      limits.Set
}

// WithBackend runs the model on b, which may serve many models. Closing a model does not close it.
func WithBackend(b *Backend) Option {
	return func(s *settings) { s.backend, s.hasBackend = b, true }
}

// WithThreads limits the threads that one run uses on the default CPU backend. 0 means GOMAXPROCS.
func WithThreads(n int) Option { return func(s *settings) { s.threads = n } }

// WithoutOptimization runs each operation as it was written, which helps to find a fault.
func WithoutOptimization() Option { return func(s *settings) { s.unoptimized = true } }

// WithLimits replaces the default limits on the model's file, its weights and each of its runs.
func WithLimits(set limits.Set) Option { return func(s *settings) { s.limits = set } }

func resolve(options []Option) (exec.Options, error) {
	var s settings
	for _, option := range options {
		if option != nil {
			option(&s)
		}
	}
	bounds, err := guard.New(s.limits)
	switch {
	case s.threads < 0:
		err = fmt.Errorf("the number of threads is %d, but cannot be negative", s.threads)
	case !s.hasBackend:
		s.backend = cpu.New(cpu.WithThreads(s.threads))
	case s.threads != 0:
		err = errors.New("WithThreads cannot be combined with WithBackend: give the threads to cpu.New")
	}
	return exec.Options{Backend: s.backend, Unoptimized: s.unoptimized, Limits: bounds}, err
}

// Compile optimises g and prepares it to run. It leaves g as it is, and later changes to g do not reach the model.
func Compile(g *graph.Graph, options ...Option) (*Model, error) {
	resolved, err := resolve(options)
	if err != nil {
		return nil, err
	}
	built, err := (*ir.Draft)(g).Graph()
	if err != nil {
		return nil, err
	}
	if len(built.Outputs) == 0 {
		return nil, errors.New("the graph has no outputs")
	}
	executable, err := exec.Compile(built, resolved)
	if err != nil {
		return nil, err
	}
	return &Model{executable: executable, inputs: describe(built.Inputs), outputs: describe(built.Outputs)}, nil
}
