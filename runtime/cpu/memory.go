package cpu

import (
	"math"
	"slices"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/core/array"
	"github.com/kn/kn/internal/core/elem"
	"github.com/kn/kn/internal/core/ir"
	"github.com/kn/kn/kernels"
)

// Homes beside those of a plan's buffers.
const (
	inWorkspace = kernels.Constant + 1 + iota
	inBand      // an image that exists only a band at a time
	ofTwin      // one of the places that the task at hand lists
)

// A memory says where a run finds some bytes.
type memory struct {
	home       kernels.Home
	index      int // of the arena's buffer, the input, the output, the band or the place
	start, end int // in the workspace
	constant   []byte
}

// A tensor is a view with known sizes, whose Data each run has in a different place.
type tensor struct {
	array.Array
	memory
}

// placeOf leaves out a constant's contents.
func placeOf(buffer *kernels.Buffer) memory {
	if buffer.Home == kernels.Arena {
		return memory{home: kernels.Arena, index: buffer.ID}
	}
	return memory{home: buffer.Home, index: buffer.Port}
}

func (b *binder) resolve(v kernels.View) tensor {
	buffer := v.Buffer
	m := placeOf(buffer)
	if m.constant = b.constants[buffer.ID]; b.hasTwins && buffer.Home != kernels.Constant {
		m = memory{home: ofTwin, index: firstViewOf(b.step.Views(), buffer)}
	}
	if b.bands != nil && slices.Contains(b.bands.buffers[:], buffer) {
		m = memory{home: inBand, index: slices.Index(b.bands.buffers[:], buffer)}
	}
	return tensor{b.Resolve(v), m}
}

func (b *binder) resolveAll(views []kernels.View) []tensor {
	tensors := make([]tensor, len(views))
	for i, v := range views {
		tensors[i] = b.resolve(v)
	}
	return tensors
}

// workspace returns memory that the tasks of the current step share.
func (b *binder) workspace(bytes int) memory {
	b.admit(bytes, 1)
	start := b.workspaceUsed
	b.workspaceUsed += kernels.AlignUp(bytes)
	b.needs.workspace = max(b.needs.workspace, b.workspaceUsed)
	return memory{home: inWorkspace, start: start, end: start + bytes}
}

// temporary returns a dense tensor in the workspace, with one axis moved to be the innermost.
func (b *binder) temporary(t dtype.Type, dims []int, inner int) tensor {
	return tensor{withInnermost(t, nil, dims, inner), b.workspace(ir.Must(array.ByteSize(t, dims)))}
}

func withInnermost(t dtype.Type, data []byte, dims []int, inner int) array.Array {
	order := append(array.OtherAxes(len(dims), []int{inner}), inner)
	return array.Over(t, data, array.Pick(dims, order)...).Permute(ir.InverseOrder(order))
}

// needScratch makes each thread's scratch at least this long.
func (b *binder) needScratch(bytes int) {
	b.admit(bytes, 1)
	b.needs.scratch = max(b.needs.scratch, bytes)
}

// needTaps gives each thread room to list so many taps.
func (b *binder) needTaps(count int) {
	b.admit(count, tapBytes)
	b.needs.taps = max(b.needs.taps, count)
}

// needTable counts a table of so many items, which the step is about to make and keep.
func (b *binder) needTable(count, width int) {
	b.needs.tables += b.admit(count, width)
	ir.Must(0, b.owner.CheckRun(b.arenaBytes(b.earlier.and(b.needs), b.Bytes)))
}

// admit returns the bytes in so many items. It fails if they alone are more than a run may have.
func (b *binder) admit(count, width int) int {
	bytes := math.MaxInt
	if count <= bytes/width {
		bytes = count * width
	}
	ir.Must(0, b.owner.CheckRun(bytes))
	return bytes
}

func (w *worker) bytes(m *memory) []byte {
	if m.home == ofTwin {
		m = &w.places[m.index]
	}
	switch m.home {
	case kernels.Arena:
		return w.arena[w.placement.Offsets[m.index]:w.placement.Ends[m.index]:w.placement.Ends[m.index]]
	case inWorkspace:
		return w.arena[w.placement.Bytes:][m.start:m.end:m.end]
	case kernels.Input:
		return w.inputs[m.index].Bytes()
	case kernels.Output:
		return w.outputs[m.index].Bytes()
	case inBand:
		return w.bands[m.index]
	default:
		return m.constant
	}
}

func (w *worker) floats(m *memory) []float32 { return elem.As[float32](w.bytes(m)) }

func (w *worker) array(t *tensor) array.Array {
	a := t.Array
	a.Data = w.bytes(&t.memory)
	return a
}
