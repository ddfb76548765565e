package cpu

import (
	"slices"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/core/elem"
	"github.com/kn/kn/internal/core/ir"
	"github.com/kn/kn/kernels"
	"github.com/kn/kn/kernels/simd"
	"github.com/kn/kn/shape"
)

// An image with one channel gives the kernels for windows nothing to fill a vector with. So a planar hands them
// neighbouring columns as channels, and lines as pixels. It first copies a tile of the image with its padding, and
// sorts the columns by their remainder over the stride, so that those which a tap reads are neighbours.
type planar struct {
	simd         *simd.Set
	kind         simd.WindowKind
	pool         ir.PoolKind
	padding      []byte
	x, out       tensor // each [images, 1, height, width]
	filter       tensor
	down, across ir.WindowAxis
	epilogue     *boundEpilogue
	kernel       func(*simd.Window)
	divide       elem.Loop

	rows, cols   split // of the result
	phase, pitch int   // the floats in the copy for one remainder of a line, and for a line
	taps         []simd.Tap
}

const (
	planarLanes = 32      // columns in one call
	planarTile  = 1 << 12 // results
)

// withTwoAxes gives a window over one axis a first of size 1.
func withTwoAxes(axes []ir.WindowAxis) []ir.WindowAxis {
	if len(axes) > 1 {
		return axes
	}
	return []ir.WindowAxis{{Size: 1, Kernel: 1, Stride: 1, Dilation: 1}, axes[0]}
}

// asLine is withTwoAxes for an image.
func asLine(t tensor) tensor {
	if len(t.Dims) == 3 {
		t.Dims, t.Strides = []int{t.Dims[0], t.Dims[1], 1, t.Dims[2]}, []int{t.Strides[0], t.Strides[1], 0, t.Strides[2]}
	}
	return t
}

// mayBePlanar reports whether a pool or a convolution makes one channel of f32 from one, with windows that are not vast.
func mayBePlanar(s *kernels.Step, window ir.Window) bool {
	const mostReach, mostStride = 1 << 12, 4
	reach := 1
	for i, taps := range window.Kernel {
		reach = min(reach*((taps-1)*window.Dilations[i]+1), mostReach+1)
	}
	one, isFloat := shape.Fixed(1), func(v kernels.View) bool { return v.DType == dtype.F32 }
	return s.Args[0].Shape[1] == one && s.Out.Shape[1] == one && len(window.Kernel) <= 2 && reach <= mostReach &&
		slices.Max(window.Strides) <= mostStride && isFloat(s.Args[0]) && isFloat(s.Args[len(s.Args)-1])
}

// withPlanar returns a kernel that takes the planar way if the lines are long enough, and else the usual one.
func (p *program) withPlanar(s *kernels.Step, window ir.Window, usual kernel) kernel {
	if !mayBePlanar(s, window) {
		return usual
	}
	if filter := s.Args[len(s.Args)-1].Buffer; filter.Home == kernels.Constant {
		p.loadConstant(filter)
	}
	epilogue := p.splitEpilogue(s, 1, 0)
	return func(b *binder) {
		const shortest = 8
		l := &planar{simd: p.simd, x: asLine(b.resolve(s.Args[0])), out: b.resolveHead(s), padding: make([]byte, 4)}
		if b.bands != nil || l.out.Dims[len(l.out.Dims)-1] < shortest {
			usual(b)
			return
		}
		l.epilogue, l.out = b.bindEpilogue(epilogue, l.out, pixelAxes(len(l.out.Dims))), asLine(l.out)
		switch pool, isPool := s.Op.(ir.Pool); {
		case !isPool:
			l.filter = asLine(b.resolve(s.Args[1]))
		case pool.Kind == ir.MaxPool:
			l.kind, l.padding = simd.MaxPool, elem.Lowest(dtype.F32).Bytes()
		default:
			l.kind, l.pool = simd.SumPool, pool.Kind
		}
		axes := withTwoAxes(window.Axes(b.Sizes.Dims(s.Args[0].Type)[2:], b.Sizes))
		l.down, l.across = axes[0], axes[1]
		b.addPlanar(l)
	}
}

func reach(a ir.WindowAxis, windows int) int {
	return (windows-1)*a.Stride + (a.Kernel-1)*a.Dilation + 1
}

func (b *binder) addPlanar(l *planar) {
	const widest = 256
	l.kernel, l.divide = l.simd.Window(dtype.F32), l.simd.Loop(ir.Binary{Op: elem.Div}, dtype.F32)
	height, width, taps := l.out.Dims[2], l.out.Dims[3], l.down.Kernel*l.across.Kernel
	l.cols = splitBy(width, planarLanes, max(widest, planarTile/height), 1)
	l.rows = splitBy(height, 4, max(planarTile/l.cols.largest(), 4*l.down.Kernel), 1)
	l.phase = ceilDiv(reach(l.across, roundUp(l.cols.largest(), planarLanes)), l.across.Stride)
	l.pitch = l.phase * l.across.Stride
	// The taps of a convolution go down first, as its kernel then reuses what it has loaded for the line above.
	b.needTable(taps, tapBytes)
	for tap := range taps {
		row, col := tap/l.across.Kernel, tap%l.across.Kernel
		if l.kind == simd.Depthwise {
			row, col = tap%l.down.Kernel, tap/l.down.Kernel
		}
		col *= l.across.Dilation
		in := row*l.down.Dilation*l.pitch + col%l.across.Stride*l.phase + col/l.across.Stride
		l.taps = append(l.taps, simd.Tap{In: in, Weight: (1 + tap) * planarLanes})
	}
	copied, results := reach(l.down, l.rows.largest())*l.pitch, (l.rows.largest()+1)*roundUp(l.cols.largest(), planarLanes)
	weights := (1 + taps) * planarLanes
	b.needScratch(4 * (weights + results + copied))
	tiles := l.rows.parts * l.cols.parts
	b.addRanges(l.out.Dims[0]*tiles, float64(l.out.Len())*float64(taps+8)/8, func(w *worker, first, end int) {
		if l.kind == simd.Depthwise {
			l.spreadFilter(w)
		}
		for i := first; i < end; i++ {
			t := planarPlace{image: i / tiles, results: w.scratch[4*weights:], copied: w.scratch[4*(weights+results):][:4*copied]}
			t.row, t.endRow = l.rows.part(i % tiles / l.cols.parts)
			t.col, t.endCol = l.cols.part(i % l.cols.parts)
			l.load(w, t)
			l.compute(w, t)
			l.store(w, t)
		}
	})
}

// A planarPlace is a tile of the result, and the memory for it.
type planarPlace struct {
	image, row, endRow, col, endCol int
	copied, results                 []byte
}

// width returns the floats in a line of the results, which is whole calls.
func (t planarPlace) width() int { return roundUp(t.endCol-t.col, planarLanes) }

// spreadFilter repeats each weight for all columns of a call. Before them is a bias that changes nothing.
func (l *planar) spreadFilter(w *worker) {
	const bytes = 4 * planarLanes
	elem.Fill(w.scratch[:bytes], elem.ScalarOf(-1/infinity).Bytes())
	for tap := range l.taps {
		at := l.filter.Offset + tap%l.down.Kernel*l.filter.Strides[2] + tap/l.down.Kernel*l.filter.Strides[3]
		elem.Fill(w.scratch[(1+tap)*bytes:][:bytes], w.bytes(&l.filter.memory)[4*at:][:4])
	}
}

func (l *planar) load(w *worker, t planarPlace) {
	top, rows := l.down.Input(t.row, 0), reach(l.down, t.endRow-t.row)
	w.spend(rows * l.pitch / 4)
	elem.Fill(t.copied[:4*rows*l.pitch], l.padding)
	firstRow, endRow := max(0, -top), min(rows, l.down.Size-top)
	for phase := range l.across.Stride {
		left := l.across.Input(t.col, 0) + phase
		first, end := ceilDiv(max(0, -left), l.across.Stride), min(l.phase, ceilDiv(max(0, l.across.Size-left), l.across.Stride))
		if firstRow < endRow && first < end {
			strides := l.x.Strides
			from := elem.Grid{Data: w.bytes(&l.x.memory), Row: strides[2], Col: l.across.Stride * strides[3]}
			from.Offset = l.x.Offset + t.image*strides[0] + (top+firstRow)*strides[2] + (left+first*l.across.Stride)*strides[3]
			to := elem.Grid{Data: t.copied, Offset: firstRow*l.pitch + phase*l.phase + first, Row: l.pitch, Col: 1}
			l.simd.CopyGrid(4, to, from, endRow-firstRow, end-first)
		}
	}
}

func (l *planar) compute(w *worker, t planarPlace) {
	k := &w.window
	*k = simd.Window{Kind: l.kind, In: t.copied, Weights: w.scratch, Taps: l.taps, Channels: planarLanes, Divisor: 1}
	if l.kind == simd.Depthwise {
		k.Finish.Bias = w.scratch
	}
	calls, nextIn, nextOut := t.width()/planarLanes, planarLanes, planarLanes
	k.Pixels, k.InStep, k.OutStep = t.endRow-t.row, l.down.Stride*l.pitch, t.width()
	if k.Pixels < 4 { // the kernel wants several pixels
		calls, nextIn, nextOut, k.Pixels, k.InStep, k.OutStep = k.Pixels, k.InStep, k.OutStep, calls, nextIn, nextOut
	}
	for call := range calls {
		w.spend(k.Pixels * len(l.taps) * planarLanes / lineFloats)
		k.InOffset, k.Out = call*nextIn, t.results[4*call*nextOut:]
		l.kernel(k)
	}
	if l.kind == simd.SumPool && l.pool != ir.SumPool {
		l.average(t)
	}
}

func (l *planar) average(t planarPlace) {
	line := func(row int) []byte { return t.results[4*(row-t.row)*t.width():][:4*(t.endCol-t.col)] }
	divisors, last := elem.As[float32](line(t.endRow)), -1
	for row := t.row; row < t.endRow; row++ {
		if rows := l.down.Divisor(row, l.pool); rows != last {
			for i := range divisors {
				taps := l.across.Kernel
				if l.across.Input(t.col+i, 0) < 0 || l.across.Input(t.col+i, taps-1) >= l.across.Size {
					taps = l.across.Divisor(t.col+i, l.pool)
				}
				divisors[i], last = float32(rows*taps), rows
			}
		}
		l.divide(line(row), line(row), elem.Bytes(divisors), nil)
	}
}

func (l *planar) store(w *worker, t planarPlace) {
	strides := l.out.Strides
	to := elem.Grid{Data: w.bytes(&l.out.memory), Row: strides[2], Col: strides[3]}
	to.Offset = l.out.Offset + t.image*strides[0] + t.row*to.Row + t.col*to.Col
	l.simd.CopyGrid(4, to, elem.Grid{Data: t.results, Row: t.width(), Col: 1}, t.endRow-t.row, t.endCol-t.col)
	for row := t.row; row < t.endRow && l.epilogue.rest != nil; row++ {
		start := (t.image*l.out.Dims[2] + row) * l.out.Dims[3]
		l.epilogue.runRest(w, start+t.col, start+t.endCol, 0, 1)
	}
}
