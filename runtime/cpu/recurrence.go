package cpu

import (
	"slices"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/core/elem"
	"github.com/kn/kn/internal/core/ir"
	"github.com/kn/kn/kernels"
	"github.com/kn/kn/kernels/simd"
)

// widestRecurrence is the largest state for which a loop's overhead counts. Beyond it, threads can share each step.
const widestRecurrence = 64

// A recurrence takes a few samples at a time through all their steps.
type recurrence struct {
	ir.Recurrence
	floatLoops
	product  simd.Product
	hidden   int
	ones     []byte
	segments []simd.Segment

	x, bias, first, out tensor
	matrix              memory
}

func (p *program) prepareRecurrence(op ir.Recurrence, s *kernels.Step) kernel {
	hidden, _ := s.Out.Shape[2].Int()
	prepared := recurrence{
		Recurrence: op, floatLoops: p.floatLoops(), product: p.simd.Product(dtype.F32), hidden: hidden,
		ones: elem.Bytes(slices.Repeat([]float32{1}, hidden)), segments: []simd.Segment{{Len: hidden}},
	}
	matrix := p.prepareWeights(s.Args[1], noPairs, matrixPacking{p.simd, prepared.product.Geometry})
	return func(b *binder) {
		r := prepared
		r.x, r.bias, r.first, r.out, r.matrix = b.resolve(s.Args[0]), b.resolve(s.Args[2]), b.resolve(s.Args[3]), b.resolve(s.Out), matrix(b)
		samples := splitBy(r.out.Dims[1], 1, 2*r.product.Rows, b.threads)
		b.needScratch(4 * samples.largest() * r.x.Dims[2])
		b.add(samples.parts, func(w *worker, part int) {
			first, end := samples.part(part)
			r.run(w, first, end)
		})
	}
}

func (r *recurrence) run(w *worker, first, end int) {
	steps, batch, width := r.x.Dims[0], r.x.Dims[1], r.x.Dims[2]
	x, given, out := w.array(&r.x).Bytes(), w.array(&r.first).Bytes(), w.array(&r.out).Bytes()
	// samples returns this call's rows in one matrix of a tensor.
	samples := func(data []byte, matrix, cols int) []byte {
		return data[4*cols*(matrix*batch+first) : 4*cols*(matrix*batch+end)]
	}
	state, cells := samples(given, 0, r.hidden), []byte(nil)
	if r.Cell == ir.LSTMCell {
		cells = samples(out, steps+1, r.hidden)
		copy(cells, samples(given, 1, r.hidden))
	}
	g := &w.gemm
	*g = simd.Gemm{
		Rows: w.rows[:end-first], Segments: r.segments, B: w.bytes(&r.matrix), PanelStride: r.hidden * r.product.Panel,
		Cols: width, C: w.scratch, CStride: width, ResidualStride: width,
	}
	g.Finish.Bias = w.array(&r.bias).Bytes()
	for i := range g.Rows {
		g.Rows[i] = i * r.hidden
	}
	for step := range steps {
		if w.spend(len(g.Rows) * width); r.Reverse {
			step = steps - 1 - step
		}
		projected, next := samples(x, step, width), samples(out, step, r.hidden)
		if g.A = state; r.Cell != ir.GRUCell {
			g.Finish.Residual = projected
		}
		r.product.Multiply(g)
		r.finish(next, state, cells, w.scratch[:len(projected)], projected)
		state = next
	}
	copy(samples(out, steps, r.hidden), state)
}

// finish makes the next states from the sums of the gates. Those of a GRU still lack the projected input.
func (r *recurrence) finish(next, state, cells, sums, projected []byte) {
	n := 4 * r.hidden
	switch r.Cell {
	case ir.PlainCell:
		r.tanh(next, sums, nil, nil)
	case ir.GRUCell:
		for at := 0; at < len(next); at, sums, projected = at+n, sums[3*n:], projected[3*n:] {
			gates, update, reset, candidate := sums[:2*n], sums[:n], sums[n:2*n], sums[2*n:3*n]
			r.add(gates, gates, projected, nil)
			r.sigmoid(gates, gates, nil, nil)
			r.mulAdd(candidate, reset, candidate, projected[2*n:])
			r.tanh(candidate, candidate, nil, nil)
			r.mul(reset, update, state[at:], nil)
			r.sub(update, r.ones, update, nil)
			r.mulAdd(next[at:at+n], update, candidate, reset)
		}
	case ir.LSTMCell:
		for at := 0; at < len(next); at, sums = at+n, sums[4*n:] {
			gates, candidate, cell := sums[:3*n], sums[3*n:4*n], cells[at:at+n]
			r.sigmoid(gates, gates, nil, nil)
			r.tanh(candidate, candidate, nil, nil)
			r.mul(candidate, gates, candidate, nil)
			r.mulAdd(cell, gates[2*n:], cell, candidate)
			r.tanh(candidate, cell, nil, nil)
			r.mul(next[at:at+n], gates[n:], candidate, nil)
		}
	}
}
