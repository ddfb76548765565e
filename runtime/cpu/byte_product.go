package cpu

import (
	"math/bits"
	"slices"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/core/array"
	"github.com/kn/kn/internal/core/elem"
	"github.com/kn/kn/internal/core/ir"
	"github.com/kn/kn/kernels"
	"github.com/kn/kn/kernels/simd"
)

// A rescaling is what turns the exact sums of an ir.ByteProduct into its result, a block at a time.
type rescaling struct {
	ir.ByteProduct
	simd                          *simd.Set
	zero, offsets, scales, biases tensor
	out                           tensor
	outStride                     int
	epilogue                      *boundEpilogue
}

func (b *binder) newRescaling(op ir.ByteProduct, s *kernels.Step, e *epilogue, rowAxes []int) rescaling {
	columns, out := b.resolveAll(s.Args[ir.ByteOffsets:]), b.resolveHead(s)
	rows := newNest(rowAxes, out)
	return rescaling{
		op, b.simd, b.resolve(s.Args[ir.ByteZero]), columns[0], columns[1], columns[2], out, rows.step(0), b.bindEpilogue(e, out, rowAxes),
	}
}

func (r *rescaling) inputZero(w *worker) uint8 { return w.bytes(&r.zero.memory)[r.zero.Offset] }

func (r *rescaling) statedOffsets(w *worker) []int32 {
	return elem.As[int32](w.bytes(&r.offsets.memory))[r.offsets.Offset:]
}

// findOffsets takes the input's zero point, less what the kernel takes, out of the sums from a column on.
func (r *rescaling) findOffsets(w *worker, offsets []int32, col int, columnSums []int32, centre int) {
	zero, stated := int32(r.inputZero(w))-int32(centre), r.statedOffsets(w)[col:]
	for i, sum := range columnSums[col:][:len(offsets)] {
		offsets[i] = stated[i] - zero*sum
	}
}

// start describes a block of the result, apart from its sums.
func (r *rescaling) start(w *worker, row, rows, col, cols int) *simd.Rescale {
	k := &w.rescale
	k.Out, k.OutStride = w.bytes(&r.out.memory)[(r.out.Offset+row*r.outStride+col)*r.Result.Size():], r.outStride
	k.Scales, k.Biases = w.floats(&r.scales.memory)[r.scales.Offset+col:], w.floats(&r.biases.memory)[r.biases.Offset+col:]
	k.Result, k.Rows, k.Cols, k.Lo, k.Hi, k.Zero = r.Result, rows, cols, r.Lo, r.Hi, r.Zero
	return k
}

// A byteProduct is a matmul or a convolution of bytes that is not depthwise.
type byteProduct struct {
	rescaling
	weights   *byteWeights
	in        tensor
	rowStarts nest
	steps     []int
	// stripCols are multiplied for a block of rows, and rescaled while their sums are in the first-level cache.
	stripCols int
}

// keepsByteProduct leaves out what would make one call of a kernel long, and filters that would leave its tile empty.
func keepsByteProduct(op ir.ByteProduct, weights ir.Type) bool {
	const deepest, widest = 1 << 16, 1 << 8
	dims, fixed := weights.Shape.Ints()
	if !fixed || slices.Contains(dims, 0) {
		return false
	}
	if w := op.Window; op.IsDepthwise(weights) {
		return len(w.Kernel) <= 2 && w.Taps() <= ir.MostFloatTerms && slices.Max(w.Kernel)*slices.Max(w.Dilations) <= widest && slices.Max(w.Strides) <= widest
	}
	_, axis := op.Axes(0)
	return array.Count(dims)/dims[axis] <= deepest && (op.Groups < 2 || dims[1] > 1)
}

func (p *program) prepareByteProduct(op ir.ByteProduct, s *kernels.Step) kernel {
	if op.IsDepthwise(s.Args[ir.ByteWeights].Type) {
		return p.prepareByteDepthwise(op, s)
	}
	if dims, _ := s.Args[ir.ByteWeights].Shape.Ints(); p.fitsByteWinograd(op, dims) {
		return p.prepareByteWinograd(op, s, dims)
	}
	column, _ := op.Axes(s.Out.Rank())
	rowAxes := array.OtherAxes(s.Out.Rank(), []int{column})
	weights, epilogue := p.prepareByteWeights(op, s), p.splitEpilogue(s, column, 0)
	var widen *tileProgram
	if weights.Widens {
		widen = p.compileMap(s.Args[:1], []ir.Instruction{{Op: ir.Cast{To: dtype.I16}, Args: []int{0}, DType: dtype.I16}})
	}
	return func(b *binder) {
		k := &byteProduct{rescaling: b.newRescaling(op, s, epilogue, rowAxes), weights: weights, in: b.resolve(s.Args[ir.ByteInput])}
		var axes []ir.WindowAxis
		if op.Groups > 0 {
			axes = op.Window.Axes(k.in.Dims[2:], b.Sizes)
		}
		if k.in = b.readable(k, axes, column); widen != nil {
			wide := b.withSlack(dtype.I16, k.in.Dims, column, weights.Step)
			b.addMap(widen, []tensor{k.in, wide})
			k.in = wide
		}
		k.listSteps(b, axes, rowAxes)
		b.addByteProduct(k)
	}
}

// withSlack returns a temporary with so many more elements after it, which a last step may read and multiply by 0.
func (b *binder) withSlack(t dtype.Type, dims []int, inner, slack int) tensor {
	return tensor{withInnermost(t, nil, dims, inner), b.workspace(ir.Must(array.ByteSize(t, dims)) + slack*t.Size())}
}

// readable returns the input with its padding in it, in such a layout that each run is in one piece.
func (b *binder) readable(k *byteProduct, axes []ir.WindowAxis, inner int) tensor {
	x, dims := k.in, paddedDims(k.in, axes)
	if slices.Equal(dims, x.Dims) && k.weights.channels%k.weights.Step == 0 && x.Strides[inner] == 1 && slices.Min(x.Strides) >= 0 {
		return x
	}
	whole := b.withSlack(x.DType, dims, inner, k.weights.Step)
	b.addPadding(whole, x, axes, k.zero)
	return whole
}

func (k *byteProduct) listSteps(b *binder, axes []ir.WindowAxis, rowAxes []int) {
	l, width := k.weights, k.in.DType.Size()
	windows := tensor{Array: array.Array{Offset: k.in.Offset * width, Dims: k.out.Dims, Strides: slices.Clone(k.in.Strides)}}
	taps := array.Array{Dims: []int{1, 1}, Strides: []int{0, 0}}
	for i, axis := range axes {
		taps.Dims, taps.Strides = append(taps.Dims, axis.Kernel), append(taps.Strides, axis.Dilation*k.in.Strides[2+i])
		windows.Strides[2+i] *= axis.Stride
	}
	for i := range windows.Strides {
		windows.Strides[i] *= width
	}
	k.rowStarts = newNest(rowAxes, windows)
	runDepth := l.runDepth(l.Step)
	b.needTable(l.runs()*runDepth/l.Step, bits.UintSize/8)
	k.steps = make([]int, 0, l.runs()*runDepth/l.Step)
	for run := range l.runs() {
		for first, start := 0, tapOffset(taps, run*l.tapsInRun); first < runDepth; first += l.Step {
			k.steps = append(k.steps, (start+first)*width)
		}
	}
}

func (b *binder) addByteProduct(k *byteProduct) {
	const sumBytes, mostRows, mostCols, termsInCall = 16 << 10, 64, 1 << 11, 1 << 24
	l, count := k.weights, k.rowStarts.count()
	depth := len(k.steps) * l.Step
	cost := float64(l.groups) * float64(max(count, l.Rows)) * float64(l.cols) * (float64(depth)/float64(l.TermsPerCycle) + 0.5)
	wanted := ceilDiv(b.chunksFor(cost), l.groups)
	rowLimit := min(mostRows, rowBlockBytes/depth, termsInCall/depth/l.Cols)
	if depth*l.cols <= sumBytes { // all the weights stay near, so fewer rows and whole lines of the result are better
		rowLimit = min(rowLimit, max(4*l.Rows, sumBytes/(4*roundUp(l.cols, l.Cols))))
	}
	rows := splitBy(count, l.Rows, rowLimit, 1)
	if count > l.cols { // see addProduct
		rows = splitBy(count, l.Rows, rowLimit, min(wanted, ceilDiv(count, 4*l.Rows)))
	}
	cols := splitBy(l.cols, l.Cols, min(mostCols, outBlockBytes/(k.Result.Size()*rows.largest())), ceilDiv(wanted, rows.parts))
	k.stripCols = max(1, sumBytes/(4*rows.largest()*l.Cols)) * l.Cols
	b.needScratch(kernels.AlignUp(4*rows.largest()*k.stripCols) + kernels.AlignUp(4*roundUp(cols.largest(), l.Cols)) + bits.UintSize/8*(len(k.steps)+l.mostRepeats))
	b.addRanges(l.groups*rows.parts*cols.parts, cost, func(w *worker, first, end int) {
		sums, rest := cutScratch[int32](w.scratch, rows.largest()*k.stripCols)
		offsets, rest := cutScratch[int32](rest, roundUp(cols.largest(), l.Cols))
		w.byteGemm = simd.ByteGemm{Steps: append(elem.As[int](rest)[:0], k.steps...), Sums: sums, Stride: k.stripCols}
		known := -1
		for i := first; i < end; i++ {
			var at productBlock
			at.col, at.endCol = cols.part(i % cols.parts)
			at.row, at.endRow = rows.part(i / cols.parts / l.groups)
			if at.group = i / cols.parts % l.groups; known != at.group*l.cols+at.col {
				known = at.group*l.cols + at.col
				k.findOffsets(w, offsets[:at.endCol-at.col], known, l.columnSums, l.Centre)
			}
			k.run(w, at, offsets)
		}
	})
}

// cutScratch returns the first n elements of some memory, and what follows from the next cache line on.
func cutScratch[T any](memory []byte, n int) (first []T, rest []byte) {
	first = elem.As[T](memory)[:n]
	return first, memory[min(len(memory), kernels.AlignUp(len(elem.Bytes(first)))):]
}

func (k *byteProduct) run(w *worker, at productBlock, offsets []int32) {
	l, g := k.weights, &w.byteGemm
	g.A, g.Rows = w.bytes(&k.in.memory)[at.group*l.channels*k.in.DType.Size():], w.rows[:at.endRow-at.row]
	k.rowStarts.fill(g.Rows, 0, at.row)
	panels, first := l.panels[at.group*ceilDiv(l.cols, l.Cols):], at.group*l.cols
	for col := at.col; col < at.endCol; col += k.stripCols {
		endCol := min(col+k.stripCols, at.endCol)
		w.spend(len(g.Rows) * (endCol - col) * len(k.steps) / (termsPerElement * l.TermsPerCycle / l.Step))
		g.Panels = panels[col/l.Cols : ceilDiv(endCol, l.Cols)]
		g.Offsets = offsets[col-at.col:]
		l.Multiply(g)
		r := k.start(w, at.row, len(g.Rows), first+col, endCol-col)
		r.Sums, r.AreFloats, r.SumStride = elem.Bytes(g.Sums), false, g.Stride
		k.simd.Rescale(r)
	}
	k.epilogue.runRest(w, at.row, at.endRow, first+at.col, first+at.endCol)
}
