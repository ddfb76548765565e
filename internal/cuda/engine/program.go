package engine

import (
	"cmp"
	"errors"
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/kn/kn/internal/core/backend"
	"github.com/kn/kn/internal/core/bug"
	"github.com/kn/kn/internal/core/ir"
	"github.com/kn/kn/internal/cuda/driver"
	"github.com/kn/kn/kernels"
	"github.com/kn/kn/kernels/ptx"
	"github.com/kn/kn/shape"
)

// A program is a plan with its kernels compiled and its weights on the device.
type program struct {
	engine *engine
	plan   *kernels.Plan
	steps  []step
	// firstStep is the number by which the first step reports a fault. Several programs may be queued at once.
	firstStep int
	inputs    int
}

type step struct {
	*ptx.Routine
	functions []driver.Function
	weights   []driver.Ptr
	releases  []func() error
}

func (e *engine) Prepare(g *ir.Graph, owner *backend.Owner) (backend.Program, error) {
	if err := e.hold(); err != nil {
		return nil, err
	}
	defer e.inUse.RUnlock()
	plan, err := kernels.New(g)
	if err != nil {
		return nil, err
	}
	owner.BoundWorkspaces(maxQueues)
	p := &program{engine: e, plan: plan, steps: make([]step, len(plan.Steps)), inputs: len(g.Inputs)}
	if err := inParallel(len(p.steps), func(i int) error { return e.load(&p.steps[i], plan.Steps[i], owner) }); err != nil {
		return nil, errors.Join(err, p.free())
	}
	for _, b := range plan.Buffers {
		b.Data = nil // lets the host's copy go
	}
	e.mutex.Lock()
	defer e.mutex.Unlock()
	const mostNumbers = 1 << 30
	e.programs[p], p.firstStep, e.steps = true, e.steps, (e.steps+len(p.steps))%mostNumbers
	return p, nil
}

// inParallel calls f for 0 to n-1, since compiling is slow. It stops early at an error, and returns the first.
func inParallel(n int, f func(i int) error) error {
	var next atomic.Int64
	var workers sync.WaitGroup
	errs := make([]error, n)
	for range min(n, runtime.GOMAXPROCS(0)) {
		workers.Go(func() {
			for i := int(next.Add(1)) - 1; i < n; i = int(next.Add(1)) - 1 {
				if errs[i] = f(i); errs[i] != nil {
					next.Store(int64(n))
				}
			}
		})
	}
	workers.Wait()
	return cmp.Or(errs...)
}

func (e *engine) load(s *step, planned *kernels.Step, owner *backend.Owner) (err error) {
	defer bug.Catch(&err) // on a helper thread, a panic would end the process
	if s.Routine, err = ptx.Generate(planned, e.options); err != nil || len(s.Kernels) == 0 {
		return err
	}
	text := s.Text
	module, release, err := e.modules.acquire(text, func() (driver.Module, error) { return e.device.LoadModule(text) })
	s.releases = append(s.releases, release)
	for i := 0; err == nil && i < len(s.Kernels); i++ {
		var f driver.Function
		f, err = e.device.Function(module, s.Kernels[i].Name)
		if bytes := s.Kernels[i].SharedBytes; err == nil && bytes > driver.DefaultSharedMemory {
			err = e.largeShared.SetMaxDynamicShared(f, bytes)
		}
		s.functions = append(s.functions, f)
	}
	s.weights = make([]driver.Ptr, len(s.Weights))
	for i, v := range s.Weights {
		if err == nil && v.Shape.Count() != shape.Fixed(0) {
			s.weights[i], release, err = e.weights.acquire(keyOf(v), func() (driver.Ptr, error) { return e.upload(v, owner) })
			s.releases = append(s.releases, release)
		}
	}
	s.Text = ""
	return planned.Source.Wrap(err)
}

func (p *program) Kernels() []string { return p.plan.Describe() }

func (p *program) Close() error {
	e := p.engine
	if e.hold() != nil {
		return nil // closing the engine freed it
	}
	defer e.inUse.RUnlock()
	e.mutex.Lock()
	delete(e.programs, p)
	e.mutex.Unlock()
	return p.free()
}

// free is called once, when no run is in progress.
func (p *program) free() error {
	var errs []error
	for _, s := range p.steps {
		for _, release := range s.releases {
			errs = append(errs, release())
		}
	}
	return cmp.Or(errs...) // after a fault every call fails alike
}
