package cpu

import (
	"slices"
	"unsafe"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/core/elem"
	"github.com/kn/kn/internal/core/ir"
	"github.com/kn/kn/kernels"
	"github.com/kn/kn/kernels/simd"
)

// A regionSampling makes one bin at a time, with vectors of channels.
type regionSampling struct {
	simd      *simd.Set
	isSum     bool
	combine   elem.Loop
	x, images tensor
	out       tensor
	axes      [2]struct{ positions, weights tensor }
	tapsStart [2]int // in the scratch, after a term
	channels  int
}

// A regionTap is a row or a column, and its weight.
type regionTap struct {
	position int
	weight   float32
}

func (p *program) prepareSampleRegions(op ir.SampleRegions, s *kernels.Step) kernel {
	combine := p.simd.Loop(ir.Binary{Op: op.Combine}, dtype.F32)
	return func(b *binder) {
		args := b.resolveAll(s.Args)
		r := &regionSampling{simd: p.simd, isSum: op.Combine == elem.Add, combine: combine, x: args[0], images: args[1], out: b.resolve(s.Out)}
		r.channels = r.out.Dims[3]
		bytes := kernels.AlignUp(4 * r.channels)
		for i := range r.axes {
			r.axes[i].positions, r.axes[i].weights, r.tapsStart[i] = args[2+2*i], args[3+2*i], bytes
			bytes += b.admit(args[2+2*i].Dims[2], int(unsafe.Sizeof(regionTap{})))
		}
		b.needScratch(bytes)
		b.addRanges(r.out.Len()/r.channels, float64(r.out.Len())*8, func(w *worker, first, end int) {
			for bin := first; bin < end; bin++ {
				r.run(w, bin)
			}
		})
	}
}

// taps lists those of one bin on an axis. Neighbouring samples share rows, and a small region repeats its last ones,
// so a tap is merged with a recent one where that gives the same.
func (r *regionSampling) taps(w *worker, axis, bin int) []regionTap {
	a := &r.axes[axis]
	count := a.positions.Dims[2]
	w.spend(count)
	weights, taps := elem.As[float32](w.array(&a.weights).Bytes())[bin*count:], elem.As[regionTap](w.scratch[r.tapsStart[axis]:])[:0]
	for i, position := range elem.As[int64](w.array(&a.positions).Bytes())[bin*count:][:count] {
		tap, recent := regionTap{int(position), weights[i]}, taps[max(0, len(taps)-2):]
		switch at := slices.IndexFunc(recent, func(t regionTap) bool { return t.position == tap.position }); {
		case at >= 0 && r.isSum && tap.weight != 0 && recent[at].weight != 0: // times 0, an infinite pixel is NaN
			recent[at].weight += tap.weight
		case r.isSum && position < 0 && tap.weight == tap.weight, !r.isSum && slices.Contains(recent, tap):
		default:
			taps = append(taps, tap)
		}
	}
	return taps
}

func (r *regionSampling) run(w *worker, bin int) {
	down, across := r.out.Dims[1], r.out.Dims[2]
	region := bin / (down * across)
	rows, columns := r.taps(w, 0, bin/across), r.taps(w, 1, region*across+bin%across)
	image, x := int(elem.As[int64](w.array(&r.images).Bytes())[region]), elem.As[float32](w.array(&r.x).Bytes())
	out, term := elem.As[float32](w.array(&r.out).Bytes())[bin*r.channels:][:r.channels], elem.As[float32](w.scratch)[:r.channels]
	clear(out)
	to := out
	for _, row := range rows {
		for _, column := range columns {
			pixel := to
			if row.position < 0 || column.position < 0 {
				clear(pixel)
			} else {
				pixel = x[((image*r.x.Dims[1]+row.position)*r.x.Dims[2]+column.position)*r.channels:][:r.channels]
			}
			if w.forRow(r.simd, r.channels).Scale(to, pixel, row.weight*column.weight); &to[0] != &out[0] {
				r.combine(elem.Bytes(out), elem.Bytes(out), elem.Bytes(term), nil)
			}
			to = term
		}
	}
}
