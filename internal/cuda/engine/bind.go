package engine

import (
	"sync/atomic"

	"github.com/kn/kn/internal/array"
	"github.com/kn/kn/internal/backend"
	"github.com/kn/kn/internal/cuda/driver"
	"github.com/kn/kn/internal/ir"
	"github.com/kn/kn/kernels"
	"github.com/kn/kn/kernels/ptx"
)

// mostStaged bounds a lane's pinned memory, which the system cannot page out. Larger ports are copied directly.
const mostStaged = 256 << 20

// A bound is a list of launches. A lane's memory holds the fault record, the ports, the arena and the scratch memory.
type bound struct {
	program         *program
	inputs, outputs []port
	launches        []launch
	bytes           int
	staged          int // the bytes of staging, or 0
	mayFault        bool
	work            float64
	sizes           *ir.Sizes
	hasRun          atomic.Bool
	uncapturable    atomic.Bool
}

// A port is the place of an input or an output in a lane's memory.
type port struct{ position, offset, bytes int }

type launch struct {
	step     int
	kernel   string
	function driver.Function
	shape    driver.Launch
	args     []uint64
	inLane   []int   // the positions of the arguments that count from the start of the lane's memory
	work     float64 // of the whole step, on its last launch
}

func (p *program) Bind(sizes *ir.Sizes) (backend.Bound, error) {
	placed := p.plan.Place(sizes)
	b := &bound{program: p, sizes: sizes}
	offsets, arena := b.placePorts(sizes)
	if p.engine.pinned != nil && arena <= mostStaged {
		b.staged = arena
	}
	for id, buffer := range p.plan.Buffers {
		if buffer.Home == kernels.Arena {
			offsets[id] = arena + placed.Offsets[id]
		}
	}
	scratch := arena + placed.Bytes
	b.bytes = scratch
	for i, s := range p.steps {
		var binding ptx.Binding
		if err := ir.Try(func() { binding = s.Bind(placed) }); err != nil {
			return nil, p.plan.Steps[i].Source.Wrap(err)
		}
		for _, call := range binding.Calls {
			b.launches = append(b.launches, s.resolve(call, i, offsets, scratch))
			b.mayFault = b.mayFault || s.MayFault
		}
		if len(binding.Calls) > 0 {
			b.launches[len(b.launches)-1].work = binding.Work
		}
		b.bytes, b.work = max(b.bytes, scratch+binding.ScratchBytes), b.work+binding.Work
	}
	return b, nil
}

// placePorts returns the offset of each input and output by buffer ID, and where they end.
func (b *bound) placePorts(sizes *ir.Sizes) (offsets []int, end int) {
	buffers := b.program.plan.Buffers
	offsets, end = make([]int, len(buffers)), kernels.AlignUp(ptx.FaultBytes)
	for id, buffer := range buffers {
		ports := &b.inputs
		if buffer.Home == kernels.Output {
			ports = &b.outputs
		} else if buffer.Home != kernels.Input {
			continue
		}
		bytes := ir.Must(array.ByteSize(buffer.DType, []int{sizes.Int(buffer.Len)}))
		*ports = append(*ports, port{buffer.Port, end, bytes})
		offsets[id], end = end, end+kernels.AlignUp(bytes)
		ir.Must(array.ByteSize(buffer.DType, []int{end})) // keeps the sum from overflowing
	}
	return offsets, end
}

func (s step) resolve(call ptx.Call, number int, offsets []int, scratch int) launch {
	l := launch{
		step: number, kernel: s.Kernels[call.Kernel].Name,
		function: s.functions[call.Kernel], args: make([]uint64, len(call.Args)),
		shape: driver.Launch{
			Grid:  driver.Dim{X: uint32(call.Blocks), Y: 1, Z: 1},
			Block: driver.Dim{X: uint32(s.Kernels[call.Kernel].Threads), Y: 1, Z: 1},

			DynamicShared: s.Kernels[call.Kernel].SharedBytes,
		},
	}
	for i, arg := range call.Args {
		var base uint64
		switch arg.Base {
		case ptx.InWeight:
			base = uint64(s.weights[arg.Index])
		case ptx.StepNumber:
			base = uint64(number)
		case ptx.InBuffer:
			base, l.inLane = uint64(offsets[arg.Index]), append(l.inLane, i)
		case ptx.InScratch:
			base, l.inLane = uint64(scratch), append(l.inLane, i)
		case ptx.FaultRecord:
			l.inLane = append(l.inLane, i)
		}
		l.args[i] = base + uint64(arg.Value)
	}
	return l
}

func (b *bound) ArenaBytes() int { return b.bytes }

// HostBytes implements backend.Remote.
func (b *bound) HostBytes() int { return b.staged }

func (b *bound) Release() {
	if e := b.program.engine; e.hold() == nil {
		defer e.inUse.RUnlock()
		e.mutex.Lock()
		defer e.mutex.Unlock()
		for l := range e.lanes {
			_ = l.dropReplay(b) // fails only if the device has, and then the next run says so
		}
	}
}
