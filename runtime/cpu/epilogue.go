package cpu

import (
	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/core/array"
	"github.com/kn/kn/internal/core/elem"
	"github.com/kn/kn/internal/core/ir"
	"github.com/kn/kn/kernels"
	"github.com/kn/kn/kernels/simd"
)

// A finishing is something that a kernel can do to its results while they are in registers.
type finishing uint8

// The finishings, in the order in which they are done.
const (
	scaleFinish    finishing = 1 << iota // times an operand that varies only by column
	biasFinish                           // plus such an operand
	residualFinish                       // plus an operand laid out as the result is
	clampFinish
)

// An epilogue is the program of a step, split into the finishings with which it starts and the rest,
// which runs over each block of the result just after that is written.
type epilogue struct {
	column                int // the axis
	scale, bias, residual *kernels.View
	clamp                 bool
	lo, hi                float32
	rest                  *tileProgram   // or nil
	restViews             []kernels.View // its operands, then the result
}

// resolveHead returns the memory of a step's result, with the type that it has before the epilogue.
func (b *binder) resolveHead(s *kernels.Step) tensor {
	out := b.resolve(s.Out)
	out.DType = s.HeadType()
	return out
}

func (p *program) splitEpilogue(s *kernels.Step, column int, finishes finishing) *epilogue {
	e := &epilogue{column: column, lo: -infinity, hi: infinity}
	views := append([]kernels.View{s.Out}, s.Operands...)
	views[0].DType = s.HeadType()
	c := newChain(operandTypes(views), s.Program)
	current := 0
	next := func() int {
		if len(c.readers[current]) != 1 {
			return 0 // not an instruction, and so no match for anything
		}
		return c.readers[current][0]
	}
	take := func(wanted finishing, op elem.BinaryOp, fits func(kernels.View) bool) *kernels.View {
		x, y, ok := c.floatBinary(next(), op)
		other := x + y - current
		if !ok || finishes&wanted == 0 || other >= c.first || !fits(views[other]) {
			return nil
		}
		current = next()
		return &views[other]
	}
	byColumn := func(v kernels.View) bool { return v.VariesOnly(column) && v.IsUnit(column) }
	e.scale = take(scaleFinish, elem.Mul, byColumn)
	e.bias = take(biasFinish, elem.Add, byColumn)
	e.residual = take(residualFinish, elem.Add, s.Out.SameStrides)
	if _, lo, ok := c.withNumber(next(), elem.Max); ok && finishes&clampFinish != 0 {
		e.clamp, e.lo, current = true, lo, next()
	}
	if _, hi, ok := c.withNumber(next(), elem.Min); ok && finishes&clampFinish != 0 {
		e.clamp, e.hi, current = true, hi, next()
	}
	if len(s.Program) > 0 && current != c.result() {
		given := map[int]int{current: 0}
		for i := 1; i < len(views); i++ {
			given[i] = i
		}
		e.rest = p.compileTiles(c, given)
		e.restViews = append(array.Pick(views, e.rest.operands), s.Out)
	}
	return e
}

// A boundEpilogue is an epilogue with known sizes.
type boundEpilogue struct {
	*epilogue
	scale, bias, residual *tensor
	outOffset             int
	rest                  *mapping
}

// bindEpilogue numbers the rows of out as the given axes do.
func (b *binder) bindEpilogue(e *epilogue, out tensor, rowAxes []int) *boundEpilogue {
	resolve := func(v *kernels.View) *tensor {
		if v == nil {
			return nil
		}
		t := b.resolve(*v)
		return &t
	}
	bound := &boundEpilogue{epilogue: e, scale: resolve(e.scale), bias: resolve(e.bias), residual: resolve(e.residual), outOffset: out.Offset}
	if e.rest != nil {
		tensors := b.resolveAll(e.restViews)
		m := b.newMapping(e.rest, tensors, newNest(rowAxes, tensors...))
		for _, t := range tensors {
			m.colStrides = append(m.colStrides, t.Strides[e.column])
		}
		bound.rest = m
	}
	return bound
}

// filled returns a float32 row for a finishing that a kernel always does but the step does not have.
func (b *binder) filled(n int, value float32) *tensor {
	if n > lookEvery { // binding cannot be cancelled, so the run fills a long one
		row := b.temporary(dtype.F32, []int{n}, 0)
		b.addFill(row, elem.ScalarOf(value))
		return &row
	}
	b.needTable(n, 4)
	a := ir.Must(array.New(dtype.F32, n))
	elem.Fill(a.Data, elem.ScalarOf(value).Bytes())
	return &tensor{a, memory{home: kernels.Constant, constant: a.Data}}
}

// requireBias gives a float32 result with n columns a bias that changes nothing, not even -0, if it has none.
func (b *binder) requireBias(e *boundEpilogue, out tensor, n int) {
	if e.bias == nil && out.DType == dtype.F32 {
		e.bias = b.filled(n, -1/infinity)
	}
}

// finish describes the finishings for a block that starts at the given column, and at the given offset of the result.
func (e *boundEpilogue) finish(w *worker, f *simd.Finish, col, offset int) {
	*f = simd.Finish{Clamp: e.clamp, Lo: e.lo, Hi: e.hi}
	if e.bias != nil {
		f.Bias = w.bytes(&e.bias.memory)[4*(e.bias.Offset+col):]
	}
	if e.residual != nil {
		f.Residual = w.bytes(&e.residual.memory)[4*(e.residual.Offset+offset-e.outOffset):]
	}
}

// runRest completes a block of the result that has been through the finishings.
func (e *boundEpilogue) runRest(w *worker, row, endRow, col, endCol int) {
	if e.rest != nil {
		e.rest.run(w, row, endRow, col, endCol)
	}
}
