//go:build amd64 || arm64

package simd

import (
	"unsafe"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/core/elem"
)

// rescaleKernels are for strips of 16 columns and of 8, from integers and from floats, and to I32, F32, U8 and
// U8 with a lower bound.
type rescaleKernels [2][2][4]func(*rescaleArgs)

func (a *assembly) rescaleStrips(r *Rescale) {
	const widest = 16
	from, to, width := 0, 0, 4
	if r.AreFloats {
		from = 1
	}
	switch r.Result {
	case dtype.F32:
		to = 1
	case dtype.U8:
		to, width = 2+min(1, int(r.Lo)), 1
	}
	within(r.Sums, 0, times(r.Rows-1, r.SumStride)+near(r.Cols))
	_ = r.Out[(times(r.Rows-1, r.OutStride)+r.Cols)*width-1]
	_, _ = r.Scales[r.Cols-1], r.Biases[r.Cols-1]
	args, col := &r.args, 0
	args.rows, args.sumStride, args.outStride, args.zeros = r.Rows, 4*r.SumStride, width*r.OutStride, [2]int16{int16(r.Zero), int16(r.Zero)}
	args.lo, args.hi = r.bounds()
	run := func(kernel func(*rescaleArgs), first, strips int) {
		args.sums, args.out, args.strips = unsafe.Pointer(&r.Sums[4*first]), unsafe.Pointer(&r.Out[width*first]), strips
		args.scales, args.biases = unsafe.Pointer(&r.Scales[first]), unsafe.Pointer(&r.Biases[first])
		kernel(args)
	}
	if r.Cols >= widest {
		run(a.rescale[0][from][to], 0, r.Cols/widest)
		col = r.Cols / widest * widest
	}
	if r.Cols < widest/2 {
		r.finish(0)
		return
	}
	for ; col < r.Cols; col += widest / 2 { // the last strip steps back to be a whole one
		run(a.fitting(widest / 2).rescale[1][from][to], min(col, r.Cols-widest/2), 1)
	}
}

func (a *assembly) round(dst []Unit, step int, x []float32, args *roundArgs) {
	*args = roundArgs{in: &x[0], out: &dst[0], units: len(x) / UnitDepth, outStep: step * int(unsafe.Sizeof(Unit{}))}
	within(elem.Bytes(dst), 0, (times(args.units-1, step)+1)*int(unsafe.Sizeof(Unit{}))/4)
	a.roundUnits(args)
}
