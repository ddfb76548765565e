package kn

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/kn/kn/internal/core/backend"
	"github.com/kn/kn/internal/core/quota"
	"github.com/kn/kn/internal/exec"
	"github.com/kn/kn/limits"
	"github.com/kn/kn/runtime/cpu"
)

// An Option changes how a model is opened or compiled.
type Option func(*settings)

type settings struct {
	backend     *Backend
	hasBackend  bool
	threads     int
	unoptimized bool
	limits      limits.Set
	outputs     []string
	seed        *uint64
	lasts       []last
}

// WithBackend runs the model on b, which may serve many models. Closing a model does not close it.
func WithBackend(b *Backend) Option {
	return func(s *settings) { s.backend, s.hasBackend = b, true }
}

// WithThreads limits the threads that one run uses on the default CPU backend. 0 means GOMAXPROCS.
// It cannot be combined with [WithBackend]: such a backend has options of its own.
func WithThreads(n int) Option { return func(s *settings) { s.threads = n } }

// WithoutOptimization runs each operation as it was written, which helps to find a fault.
func WithoutOptimization() Option { return func(s *settings) { s.unoptimized = true } }

// WithLimits replaces the default limits on the model's file, its weights and each of its runs.
func WithLimits(set limits.Set) Option { return func(s *settings) { s.limits = set } }

// WithOutputs makes the model compute only the named values. For [Open], each is any value of the file's main graph,
// intermediate ones too. For [Compile], each is an output of the graph. All inputs must still be given.
func WithOutputs(names ...string) Option {
	names = slices.Clone(names)
	return func(s *settings) {
		for _, name := range names {
			if !slices.Contains(s.outputs, name) {
				s.outputs = append(s.outputs, name)
			}
		}
	}
}

// WithSeed makes a model's random operators repeatable. Runs still differ from each other, but the first, the second
// and so on each draw the same whenever the model is opened with this seed, on any backend.
func WithSeed(seed uint64) Option { return func(s *settings) { s.seed = &seed } }

// Seeded returns a context under which any run draws the random numbers that the first run does after [WithSeed].
// It makes one run repeatable, whatever other runs there are.
func Seeded(ctx context.Context, seed uint64) context.Context { return exec.Seeded(ctx, seed) }

func settingsFrom(options []Option) (s settings) {
	for _, option := range options {
		if option != nil {
			option(&s)
		}
	}
	return s
}

func (s settings) forCompiling() (exec.Options, error) {
	bounds, err := quota.New(s.limits)
	switch {
	case s.threads < 0:
		err = fmt.Errorf("the number of threads is %d, but cannot be negative", s.threads)
	case !s.hasBackend:
		s.backend = cpu.New(cpu.WithThreads(s.threads))
	case s.threads != 0:
		err = errors.New("WithThreads cannot be combined with WithBackend: give cpu.WithThreads to cpu.New")
	}
	return exec.Options{
		Engine: backend.EngineOf(s.backend), Unoptimized: s.unoptimized, Limits: bounds, HasInstances: true,
		Seeder: exec.NewSeeder(s.seed),
	}, err
}
