package cpu

import (
	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/core/array"
	"github.com/kn/kn/internal/core/elem"
	"github.com/kn/kn/internal/core/ir"
	"github.com/kn/kn/kernels"
	"github.com/kn/kn/kernels/simd"
)

// blockWeights are those of an ir.BlockMatMul. They stay as the file has them, and the float32 product unpacks a tile
// at a time into the cache.
type blockWeights struct {
	ir.BlockMatMul
	matrixPacking
	codes, scales, zeros tensor
	groups               *tensor // or nil
	widenScales          elem.Loop
}

// codeAlignment is a number of codes that fills whole bytes in every coding.
const codeAlignment = 4

func (p *program) prepareBlockMatMul(op ir.BlockMatMul, s *kernels.Step) kernel {
	last := s.Out.Rank() - 1
	rowAxes := array.Axes(last)
	kernel := productKernel{Product: p.simd.Product(dtype.F32)}
	kernel.Unroll, kernel.termsPerElement = roundUp(kernel.Unroll, codeAlignment), termsPerElement
	epilogue := p.splitEpilogue(s, last, biasFinish|residualFinish|clampFinish)
	widenScales := p.simd.Loop(ir.Cast{To: dtype.F32}, s.Args[2].DType)
	return func(b *binder) {
		args, out := b.resolveAll(s.Args), b.resolveHead(s)
		x, outRows := args[0], newNest(rowAxes, out)
		weights := &blockWeights{
			BlockMatMul: op, matrixPacking: matrixPacking{p.simd, kernel.Geometry},
			codes: args[1], scales: args[2], zeros: args[3], widenScales: widenScales,
		}
		if len(args) == 5 {
			weights.groups = &args[4]
		}
		b.needScratch(weights.tileBytes() + 4*(kernel.Panel*maxUnpackedDepth+2*weights.scales.Dims[1]))
		b.addProduct(&product{
			productKernel: kernel, in: x.memory, rowStarts: newNest(rowAxes, x), segments: []simd.Segment{{Len: x.Dims[last]}},
			weights: memory{home: kernels.Constant}, packed: weights, out: out, outStride: outRows.step(0),
			batches: 1, rows: outRows.count(), groups: 1, cols: out.Dims[last],
			epilogue: b.bindEpilogue(epilogue, out, rowAxes),
		})
	}
}

// maxUnpackedDepth allows for a depth block that is over its limit.
const maxUnpackedDepth = 2 * maxBlockDepth

// tileBytes is the start of the scratch, where the panels go. After it lie a panel's columns, zeros and scales.
func (k *blockWeights) tileBytes() int { return 4 * k.Cols * maxUnpackedDepth }

// unpackPanel writes a stretch in depth of the panel that starts at a column, as the product reads it.
func (k *blockWeights) unpackPanel(w *worker, panel []byte, col, start, end int) {
	cols, depth := min(k.Panel, k.codes.Dims[0]-col), end-start
	if depth == 0 {
		return
	}
	w.spend(cols * depth / 8)
	free := elem.As[float32](w.scratch[k.tileBytes():])
	stride, perByte, table := roundUp(depth, codeAlignment), k.Coding.PerByte(), elem.Bytes(k.Coding.Table())
	for i := range cols {
		weights, codes := free[i*stride:][:stride], rowOf(w, &k.codes, col+i)[start/perByte:k.Coding.Bytes(end)]
		switch perByte {
		case 1:
			lookUp[[1]float32](weights, codes, table)
		case 2:
			lookUp[[2]float32](weights, codes, table)
		default:
			lookUp[[4]float32](weights, codes, table)
		}
		k.dequantize(w, weights[:depth], free[k.Panel*maxUnpackedDepth:], col+i, start)
	}
	k.packPanel(panel, 4, elem.Grid{Data: elem.Bytes(free), Row: 1, Col: stride}, depth, 0, cols)
}

// rowOf returns a dense matrix from one of its rows on.
func rowOf(w *worker, t *tensor, row int) []byte {
	return w.bytes(&t.memory)[(t.Offset+row*t.Dims[1])*t.DType.Size():]
}

// lookUp writes the numbers in each byte.
func lookUp[Numbers any](dst []float32, packed, table []byte) {
	out, numbers := elem.As[Numbers](elem.Bytes(dst))[:len(packed)], (*[256]Numbers)(elem.As[Numbers](table))
	for i, codes := range packed {
		out[i] = numbers[codes]
	}
}

// dequantize applies the zeros and the scales to the numbers of a column, which start at a position in depth.
func (k *blockWeights) dequantize(w *worker, numbers, scratch []float32, col, start int) {
	if k.groups != nil {
		zeros, scales := k.parameters(w, scratch, col, 0, k.scales.Dims[1])
		for i, block := range elem.As[int64](w.bytes(&k.groups.memory))[k.groups.Offset+start:][:len(numbers)] {
			numbers[i] = (numbers[i] - zeros[block]) * scales[block]
		}
		return
	}
	first := start / k.Block
	zeros, scales := k.parameters(w, scratch, col, first, (start+len(numbers)-1)/k.Block+1-first)
	left := k.Block - start%k.Block
	for i, scale := range scales {
		block := numbers[:min(left, len(numbers))]
		shiftAndScale(block, zeros[i], scale)
		numbers, left = numbers[len(block):], k.Block
	}
}

func shiftAndScale(x []float32, zero, scale float32) {
	for ; len(x) >= 4; x = x[4:] {
		x[0], x[1], x[2], x[3] = (x[0]-zero)*scale, (x[1]-zero)*scale, (x[2]-zero)*scale, (x[3]-zero)*scale
	}
	for i := range x {
		x[i] = (x[i] - zero) * scale
	}
}

// parameters returns the zeros and the scales of some blocks of a column.
func (k *blockWeights) parameters(w *worker, scratch []float32, col, first, count int) (zeros, scales []float32) {
	w.spend(count)
	zeros, scales = scratch[:count], scratch[count:][:count]
	width := k.scales.DType.Size()
	k.widenScales(elem.Bytes(scales), rowOf(w, &k.scales, col)[first*width:][:count*width], nil, nil)
	switch {
	case len(k.zeros.Dims) == 0:
		zero := w.floats(&k.zeros.memory)[k.zeros.Offset]
		for i := range zeros {
			zeros[i] = zero
		}
	case k.zeros.DType == dtype.F32:
		zeros = elem.As[float32](rowOf(w, &k.zeros, col))[first:][:count]
	default:
		codes := rowOf(w, &k.zeros, col)
		for i := range zeros {
			zeros[i] = k.Coding.Value(k.Coding.At(codes, first+i))
		}
	}
	return zeros, scales
}
