package cpu

import (
	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/core/array"
	"github.com/kn/kn/internal/core/elem"
	"github.com/kn/kn/internal/core/ir"
	"github.com/kn/kn/kernels"
)

// An overlapAdd makes its result a piece of a line at a time, from the products that land there. So no two threads
// write one element, and a piece stays in the cache until it is complete.
type overlapAdd struct {
	add              elem.Loop
	products, out    tensor
	outer            []ir.WindowAxis
	along            ir.WindowAxis // the last axis
	groups, channels int           // the channels of one group
	taps             int
}

// A linePiece is the positions from first to end of a line of the result, and the pixels whose products reach them.
type linePiece struct{ line, first, end, pixel, endPixel int }

func (p *program) prepareOverlapAdd(op ir.OverlapAdd, s *kernels.Step) kernel {
	add, addsRuns := p.simd.Loop(ir.Binary{Op: elem.Add}, dtype.F32), kernels.AddsRuns(op, s.Args[0].Type)
	return func(b *binder) {
		o := &overlapAdd{add: add, products: b.resolve(s.Args[0]), out: b.resolve(s.Out), groups: op.Groups, taps: op.Window.Taps()}
		axes := op.Window.Axes(o.products.Dims[2:], b.Sizes)
		o.outer, o.along, o.channels = axes[:len(axes)-1], axes[len(axes)-1], o.out.Dims[1]/op.Groups

		if plane := array.Count(o.out.Dims[2:]); !addsRuns && len(o.outer) == 1 && o.channels == 1 && plane <= lookEvery {
			b.addRanges(o.out.Len()/plane, float64(o.products.Len()), o.sumPlanes)
			return
		}
		const pieceProducts, leastPixels = 1 << 13, 32
		a, length := o.along, o.out.Dims[len(o.out.Dims)-1]
		pixels := min(max(leastPixels, pieceProducts/(a.Kernel*o.channels)), ceilDiv(length, a.Stride))
		pieces, lines := splitBy(length, 1, min(pixels*a.Stride, lookEvery), 1), o.out.Len()/o.out.Dims[1]/length
		sum := o.sumEach
		if addsRuns {
			sum = o.sumRuns
		}
		b.addRanges(lines*pieces.parts, float64(o.products.Len())+float64(o.out.Len()), func(w *worker, first, end int) {
			for i := first; i < end; i++ {
				at := linePiece{line: i / pieces.parts}
				at.first, at.end = pieces.part(i % pieces.parts)
				at.pixel, at.endPixel = o.pixelsBelow(at.first, a.Kernel-1), o.pixelsBelow(at.end, 0)
				sum(w, at)
			}
		})
	}
}

// pixelsBelow returns for how many pixels of a line a tap lands before the given position.
func (o *overlapAdd) pixelsBelow(position, tap int) int {
	return min(o.along.Size, ceilDiv(max(0, position-o.along.Input(0, tap)), o.along.Stride))
}

// start returns where a piece starts in the result.
func (o *overlapAdd) start(at linePiece) int {
	offset := o.out.Offset + at.first*o.out.Strides[2+len(o.outer)]
	for i := len(o.outer) - 1; i >= 0; i-- {
		offset += at.line % o.out.Dims[2+i] * o.out.Strides[2+i]
		at.line /= o.out.Dims[2+i]
	}
	return offset + at.line*o.out.Strides[0]
}

// source returns the products of a group with the row of taps that starts at the given one, if any land on a piece.
// The grid has a row for each pixel of the line.
func (o *overlapAdd) source(w *worker, at linePiece, group, tap int) (products elem.Grid, lands bool) {
	w.spend(1)
	strides := o.products.Strides
	offset, row := o.products.Offset+(group*o.taps+tap)*o.channels*strides[1], tap/o.along.Kernel
	for i := len(o.outer) - 1; i >= 0; i-- {
		a := o.outer[i]
		reach := at.line%o.out.Dims[2+i] - a.Input(0, row%a.Kernel)
		if reach < 0 || reach%a.Stride != 0 || reach/a.Stride >= a.Size {
			return products, false
		}
		offset += reach / a.Stride * strides[2+i]
		at.line, row = at.line/o.out.Dims[2+i], row/a.Kernel
	}
	products = elem.Grid{Data: w.bytes(&o.products.memory), Offset: offset + at.line*strides[0], Row: strides[len(strides)-1], Col: strides[1]}
	return products, at.pixel < at.endPixel
}

func (o *overlapAdd) sumRuns(w *worker, at linePiece) {
	a, sums := o.along, w.floats(&o.out.memory)[o.start(at):][:(at.end-at.first)*o.channels]
	clear(sums)
	for tap := 0; tap < o.taps; tap += a.Kernel {
		products, lands := o.source(w, at, 0, tap)
		for pixel := at.pixel; lands && pixel < at.endPixel; pixel++ {
			start := a.Input(pixel, 0)
			first, end := max(at.first, start), min(at.end, start+a.Kernel)
			terms := elem.As[float32](products.Data)[products.Offset+pixel*products.Row+(first-start)*o.channels:]
			run := sums[(first-at.first)*o.channels : (end-at.first)*o.channels]
			w.spend(len(run))
			o.add(elem.Bytes(run), elem.Bytes(run), elem.Bytes(terms[:len(run)]), nil)
		}
	}
}

func (o *overlapAdd) sumEach(w *worker, at linePiece) {
	a, out, start, plane := o.along, w.floats(&o.out.memory), o.start(at), o.out.Strides[1]
	for group := range o.groups {
		start := start + group*o.channels*plane
		for c := range o.channels {
			w.spend(at.end - at.first)
			clear(out[start+c*plane:][:at.end-at.first])
		}
		for row := 0; row < o.taps; row += a.Kernel {
			products, lands := o.source(w, at, group, row)
			for tap := 0; lands && tap < a.Kernel; tap++ {
				first, end := o.pixelsBelow(at.first, tap), o.pixelsBelow(at.end, tap)
				to, from := start+a.Input(first, tap)-at.first, products.Offset+first*products.Row+tap*o.channels*products.Col
				for c := range o.channels {
					w.spend(1 + end - first)
					o.addLine(out, elem.As[float32](products.Data), to+c*plane, from+c*products.Col, products.Row, end-first)
				}
			}
		}
	}
}

// sumPlanes makes whole planes that each have their own products, and are small enough to stay in the cache.
func (o *overlapAdd) sumPlanes(w *worker, first, end int) {
	down, across, height, width := o.outer[0], o.along, o.out.Dims[2], o.out.Dims[3]
	products, strides, rows := w.floats(&o.products.memory), o.products.Strides, overlapAdd{along: down}
	for plane := first; plane < end; plane++ {
		out := w.floats(&o.out.memory)[o.out.Offset+plane*height*width:][:height*width]
		clear(out)
		for tap := range o.taps {
			y, x := tap/across.Kernel, tap%across.Kernel
			col, endCol := o.pixelsBelow(0, x), o.pixelsBelow(width, x)
			start := o.products.Offset + plane/o.groups*strides[0] + (plane%o.groups*o.taps+tap)*strides[1] + col*strides[3]
			w.spend(1 + len(out)/down.Stride/across.Stride)
			for row, endRow := rows.pixelsBelow(0, y), rows.pixelsBelow(height, y); row < endRow && col < endCol; row++ {
				o.addLine(out, products, down.Input(row, y)*width+across.Input(col, x), start+row*strides[2], strides[3], endCol-col)
			}
		}
	}
}

// addLine adds the products of n pixels with one tap.
func (o *overlapAdd) addLine(out, products []float32, to, from, fromStep, n int) {
	const vector = 8
	if whole := n &^ (vector - 1); o.along.Stride == 1 && fromStep == 1 && whole > 0 {
		sums := elem.Bytes(out[to:][:whole])
		o.add(sums, sums, elem.Bytes(products[from:]), nil)
		to, from, n = to+whole, from+whole, n-whole
	}
	addStrided(out, products, to, from, o.along.Stride, fromStep, n)
}

// addStrided is a function of its own so that its loop has enough registers.
//
//go:noinline
func addStrided(dst, src []float32, to, from, toStep, fromStep, n int) {
	for ; n > 0; n, to, from = n-1, to+toStep, from+fromStep {
		dst[to] += src[from]
	}
}
