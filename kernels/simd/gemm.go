package simd

import (
	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/core/elem"
)

// A Geometry is how a product kernel wants its work laid out and cut up.
type Geometry struct {
	Rows, Cols int // of the tile that stays in registers; Cols is whole panels
	OneRowCols int // what Cols becomes when there is only one row
	// Panel is the columns that are packed together. The second operand is panels [depth][Panel], each of which the
	// kernel reads straight through. What fills out the last panel does not matter, but should be zeros: subnormals
	// there would slow the arithmetic.
	Panel int
	// DepthGroup is the neighbours on the summed axis that make one element of A or B.
	DepthGroup int
	// Unroll is the elements in depth that the kernel takes at a time. Any that a segment has left over are slower.
	Unroll int
	// TermsPerCycle is roughly the products of elements that a core adds up in a cycle.
	TermsPerCycle int
}

// Panels returns how many panels hold so many columns.
func (g Geometry) Panels(cols int) int { return (cols + g.Panel - 1) / g.Panel }

// A Product is a kernel that multiplies matrices, with its geometry.
type Product struct {
	Geometry
	Multiply func(*Gemm)
}

const portablePanel = 16

func portableProduct(multiply func(*Gemm), depthGroup int) Product {
	return Product{Geometry{
		Rows: 6, Cols: portablePanel, OneRowCols: portablePanel, Panel: portablePanel, DepthGroup: depthGroup, Unroll: 1, TermsPerCycle: 1,
	}, multiply}
}

// A Segment is a stretch of a row of the first operand.
type Segment struct{ Offset, Len int }

// Gemm is one block of a matrix product. The first operand is read in place: a row is the same segments from its own
// start. That serves a convolution too, whose rows are windows and whose segments are their rows of taps.
type Gemm struct {
	A        []byte
	Rows     []int     // where each row starts in A; at least one
	Segments []Segment // at least one; their lengths add up to the depth

	B           []byte // from the first step in depth of the first panel
	PanelStride int
	Cols        int

	C       []byte
	CStride int
	// Accumulate adds to C, before Finish, instead of replacing it.
	Accumulate     bool
	Finish         Finish // only for float32
	ResidualStride int

	// Next is memory that will be wanted soon. It is prefetched during the last tile; each other prefetches its successor.
	// A tile of several panels prefetches as many such stretches, NextStride bytes apart.
	Next       []byte
	NextStride int

	// Repeats more products follow the first, each with A, B and C this much further on, and the next part of Next.
	Repeats             int
	AStep, BStep, CStep int

	args gemmArgs
}

// Product returns the kernel for a type that Go can do arithmetic on.
func (s *Set) Product(t dtype.Type) Product {
	switch product, isNative := s.otherProducts[t]; {
	case isNative:
		return product
	case t == dtype.F32:
		return s.product
	case t == dtype.F64:
		return portableProduct(portableGemm[float64], 1)
	case t.Size() == 1: // wrapping arithmetic is the same with or without a sign
		return portableProduct(portableGemm[uint8], 1)
	case t.Size() == 2:
		return portableProduct(portableGemm[uint16], 1)
	case t.Size() == 4:
		return portableProduct(portableGemm[uint32], 1)
	default:
		return portableProduct(portableGemm[uint64], 1)
	}
}

func portableGemm[T elem.Number](g *Gemm) {
	const strip = 8 // sums that stay in registers
	finishes := g.Finish.Bias != nil || g.Finish.Residual != nil || g.Finish.Clamp
	for repeat := range g.Repeats + 1 {
		a, b, c := elem.As[T](g.A), elem.As[T](g.B)[repeat*g.BStep:], elem.As[T](g.C)[repeat*g.CStep:]
		for col := 0; col < g.Cols; col += strip {
			first := col/portablePanel*g.PanelStride + col%portablePanel
			for row, start := range g.Rows {
				sums := dotStrip(a, start+repeat*g.AStep, g.Segments, b, first)
				out := c[row*g.CStride+col:][:min(strip, g.Cols-col)]
				for j := range out {
					if g.Accumulate {
						sums[j] += out[j]
					}
					if out[j] = sums[j]; finishes {
						out[j] = T(g.Finish.apply(float32(sums[j]), col+j, row*g.ResidualStride+col+j))
					}
				}
			}
		}
	}
}

func dotStrip[T elem.Number](a []T, start int, segments []Segment, panel []T, at int) [8]T {
	var s0, s1, s2, s3, s4, s5, s6, s7 T
	for _, segment := range segments {
		for _, x := range a[start+segment.Offset:][:segment.Len] {
			w := (*[8]T)(panel[at:])
			s0, s1, s2, s3 = s0+x*w[0], s1+x*w[1], s2+x*w[2], s3+x*w[3]
			s4, s5, s6, s7 = s4+x*w[4], s5+x*w[5], s6+x*w[6], s7+x*w[7]
			at += portablePanel
		}
	}
	return [8]T{s0, s1, s2, s3, s4, s5, s6, s7}
}

// PairProduct returns the kernel for which an element of A or B is two int16 that are neighbours in depth, and one of C
// is an int32. The sums wrap, and never saturate. It has no Finish.
func (s *Set) PairProduct() Product { return s.pairProduct }

func portablePairGemm(g *Gemm) {
	a, b, c := elem.As[[2]int16](g.A), elem.As[[2]int16](g.B), elem.As[int32](g.C)
	for repeat := range g.Repeats + 1 {
		for col := 0; col < g.Cols; col += portablePanel {
			for row, start := range g.Rows {
				var sums [portablePanel]int32
				out := c[repeat*g.CStep+row*g.CStride+col:][:min(portablePanel, g.Cols-col)]
				if g.Accumulate {
					copy(sums[:], out)
				}
				at := repeat*g.BStep + col/portablePanel*g.PanelStride
				for _, segment := range g.Segments {
					for _, x := range a[repeat*g.AStep+start+segment.Offset:][:segment.Len] {
						for j, w := range (*[portablePanel][2]int16)(b[at:]) {
							sums[j] += int32(x[0])*int32(w[0]) + int32(x[1])*int32(w[1])
						}
						at += portablePanel
					}
				}
				copy(out, sums[:])
			}
		}
	}
}
