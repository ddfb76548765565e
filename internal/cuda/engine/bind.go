package engine

import (
	"sync/atomic"

	"github.com/kn/kn/internal/core/backend"
	"github.com/kn/kn/internal/core/ir"
	"github.com/kn/kn/internal/cuda/driver"
	"github.com/kn/kn/kernels"
	"github.com/kn/kn/kernels/ptx"
)

// A bound is a list of launches. A queue's arena holds the plan's arena, and then the scratch memory.
type bound struct {
	program      *program
	launches     []launch
	bytes        int
	mayFault     bool
	work         float64
	sizes        *ir.Sizes
	uncapturable atomic.Bool
}

type launch struct {
	step     int
	kernel   string
	function driver.Function
	shape    driver.Launch
	args     []uint64
	pointers []pointer
	work     float64 // of the whole step, on its last launch
}

// A pointer is an argument that counts from one of a queue's bases.
type pointer struct{ arg, base int }

// The bases are these, then the inputs, and then the outputs.
const (
	arenaBase = iota
	recordBase
	firstPortBase
)

func (p *program) Bind(sizes *ir.Sizes) (backend.Bound, error) {
	placed := p.plan.Place(sizes)
	b := &bound{program: p, sizes: sizes, bytes: placed.Bytes}
	for i, s := range p.steps {
		var binding ptx.Binding
		if err := ir.Try(func() { binding = s.Bind(placed) }); err != nil {
			return nil, p.plan.Steps[i].Source.Wrap(err)
		}
		for _, call := range binding.Calls {
			b.launches = append(b.launches, p.resolve(call, i, placed))
			b.mayFault = b.mayFault || s.MayFault
		}
		if len(binding.Calls) > 0 {
			b.launches[len(b.launches)-1].work = binding.Work
		}
		b.bytes, b.work = max(b.bytes, placed.Bytes+binding.ScratchBytes), b.work+binding.Work
	}
	return b, nil
}

func (p *program) resolve(call ptx.Call, number int, placed *kernels.Placement) launch {
	s := p.steps[number]
	q := launch{
		step: number, kernel: s.Kernels[call.Kernel].Name,
		function: s.functions[call.Kernel], args: make([]uint64, len(call.Args)),
		shape: driver.Launch{
			Grid:  driver.Dim{X: uint32(call.Blocks), Y: 1, Z: 1},
			Block: driver.Dim{X: uint32(s.Kernels[call.Kernel].Threads), Y: 1, Z: 1},

			DynamicShared: s.Kernels[call.Kernel].SharedBytes,
		},
	}
	for i, arg := range call.Args {
		start, base := 0, -1
		switch arg.Base {
		case ptx.InWeight:
			q.args[i] = uint64(s.weights[arg.Index])
		case ptx.StepNumber:
			start = p.firstStep + number
		case ptx.InBuffer:
			start, base = placed.Offsets[arg.Index], p.baseOf(p.plan.Buffers[arg.Index])
		case ptx.InScratch:
			start, base = placed.Bytes, arenaBase
		case ptx.FaultRecord:
			base = recordBase
		}
		if q.args[i] += uint64(start) + uint64(arg.Value); base >= 0 {
			q.pointers = append(q.pointers, pointer{i, base})
		}
	}
	return q
}

func (p *program) baseOf(b *kernels.Buffer) int {
	switch b.Home {
	case kernels.Input:
		return firstPortBase + b.Port
	case kernels.Output:
		return firstPortBase + p.inputs + b.Port
	}
	return arenaBase
}

func (b *bound) ArenaBytes() int { return b.bytes }

func (b *bound) Release() {
	if e := b.program.engine; e.hold() == nil {
		defer e.inUse.RUnlock()
		e.mutex.Lock()
		defer e.mutex.Unlock()
		for q := range e.queues {
			q.forget(b)
			_ = q.dropStale() // fails only if the device has, and then the next run says so
		}
	}
}
