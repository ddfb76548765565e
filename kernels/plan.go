// Package kernels turns a graph into a plan: a list of kernels over strided views of a few buffers, most of which
// share one arena. Views cost nothing at run time, and a memory layout such as channels-last is only a choice of strides.
//
// This package and those below it are exported for the runtimes alone. They are not API, and change freely.
package kernels

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/core/ir"
	"github.com/kn/kn/shape"
)

// A Plan is a graph as steps over buffers. Its sizes are still symbolic; see [Plan.Place].
type Plan struct {
	Buffers []*Buffer // by ID
	Steps   []*Step

	// For each step, the arena buffers that it is the first and the last to touch.
	born, dying [][]*Buffer
}

// Home is where the memory of a buffer comes from.
type Home uint8

// The homes.
const (
	Arena Home = iota
	Input
	Output
	Constant
)

// A Buffer is a run of elements.
type Buffer struct {
	ID    int
	Home  Home
	DType dtype.Type
	Len   shape.Size
	Port  int      // the position among the graph's inputs or outputs
	Data  *ir.Data // a constant's contents, which fill the buffer in row-major order
}

// A Step is one kernel. It writes every element of Out, which overlaps nothing that it reads.
//
// If Op is nil the step is a map: Program over Operands, or with no program a copy of the one operand. Otherwise the
// step applies Op to Args, and then any Program as its epilogue. Registers are numbered as in ir.Fused.
// Operands have the shape of Out and any strides, and so has the Out of a map. For the rest, a plan promises:
//
//	MatMul               the first argument and Out have stride 1 on the last axis; the rows of Out are evenly spaced
//	Conv                 Out has stride 1 on the channel axis and evenly spaced pixels; one that Slides is as Pool
//	ByteProduct          Out is as for the above; a depthwise one reads a dense image, channels last; its columns are dense
//	Pool                 the argument and Out have stride 1 on the channel axis; the pixels of Out are evenly spaced
//	Softmax, Normalize   the argument and Out have stride 1 on the last axis
//	[Masked]Attention    the queries and Out have stride 1 on the last axis
//	OverlapAdd           Out is dense and row-major; with [AddsRuns] it is channels-last, and the argument has stride 1 on the channel axis
//	Reduce               Out is dense in some order of its axes
//	GatherAlong, ScatterAlong  Out is dense and row-major
//	all others           the arguments and Out are dense and row-major
//
// The stride of an axis of size 1 means nothing. Views, Concat and Pad never appear as an Op.
type Step struct {
	Op       ir.Op
	Args     []View
	Program  []ir.Instruction
	Operands []View
	Out      View
	Source   *ir.Source
}

// HeadType returns the type of what Op computes, before the epilogue.
func (s *Step) HeadType() dtype.Type {
	switch op := s.Op.(type) {
	case ir.MatMul:
		return op.Result
	case ir.Conv:
		return op.Result
	case ir.ByteProduct:
		return op.Result
	case ir.Normalize:
		return op.ResultType(s.Args[0].DType)
	case ir.Softmax, ir.Pool, ir.BlockMatMul:
		return s.Args[0].DType
	case ir.Reduce:
		if op.Op.IsIndex() {
			return dtype.I64
		}
		return s.Args[0].DType
	}
	return s.Out.DType
}

// Views returns all that the step reads, and then Out.
func (s *Step) Views() []View {
	views := make([]View, 0, len(s.Args)+len(s.Operands)+1)
	return append(append(append(views, s.Args...), s.Operands...), s.Out)
}

// OpenSizes returns the sizes that are not fixed and on which anything about the step depends, but where its buffers are.
func (s *Step) OpenSizes() []shape.Size {
	var sizes []shape.Size
	seen := map[shape.Size]bool{}
	visit := func(size shape.Size) shape.Size {
		if _, fixed := size.Int(); !fixed && !seen[size] {
			sizes, seen[size] = append(sizes, size), true
		}
		return size
	}
	if op, ok := s.Op.(ir.SizedOp); ok {
		op.MapSizes(visit)
	}
	for _, v := range s.Views() {
		for _, size := range slices.Concat(v.Shape, v.Strides, shape.Shape{v.Offset, v.Buffer.Len}) {
			visit(size)
		}
	}
	return sizes
}

// String returns text such as "conv+add+max f32[1,64,56,56]".
func (s *Step) String() string { return fmt.Sprint(Name(s.Op, s.Program), " ", s.Out.Type) }

// Name returns text such as "conv+add+max" for an operation, which may be nil, and the program that follows it.
func Name(op ir.Op, program []ir.Instruction) string {
	var names []string
	if op != nil {
		names = append(names, ir.Name(op))
	}
	for _, in := range program {
		if _, isLiteral := in.Op.(ir.Literal); !isLiteral {
			names = append(names, ir.Name(in.Op))
		}
	}
	return cmp.Or(strings.Join(names, "+"), "copy")
}

// Describe returns the text of each step.
func (p *Plan) Describe() []string {
	lines := make([]string, len(p.Steps))
	for i, s := range p.Steps {
		lines[i] = s.String()
	}
	return lines
}

// AddsRuns reports whether a pixel's products with a row of taps land side by side in a channels-last result, and are
// worth adding as one run. A short run must be whole vectors: loading part of a recent store stalls.
func AddsRuns(op ir.OverlapAdd, products ir.Type) bool {
	const vector, least, long = 8, 32, 128
	w, last := op.Window, len(op.Window.Kernel)-1
	count, _ := products.Shape[1].Int()
	run, step := count/w.Taps()*w.Kernel[last], count/w.Taps()*w.Strides[last]
	return op.Groups == 1 && w.Dilations[last] == 1 && (run >= long || run >= least && run%vector == 0 && step%vector == 0)
}
