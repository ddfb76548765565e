package simd

import (
	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/elem"
)

// PanelWidth is the columns in a panel. The second operand of a product is packed as panels [depth][PanelWidth],
// each of which the kernel reads straight through. What fills out the last panel does not matter, but should be
// zeros: subnormals there would slow the arithmetic.
const PanelWidth = 16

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

	// Next is memory that will be wanted soon. It is prefetched during the last panel; each other prefetches its successor.
	Next []byte

	// Repeats more products follow the first, each with A, B and C this much further on, and the next part of Next.
	Repeats             int
	AStep, BStep, CStep int
}

// Gemm returns the kernel for a type that Go can do arithmetic on.
func (s *Set) Gemm(t dtype.Type) func(*Gemm) {
	switch {
	case t == dtype.F32:
		return s.gemm
	case t == dtype.F64:
		return portableGemm[float64]
	case t.Size() == 1: // wrapping arithmetic is the same with or without a sign
		return portableGemm[uint8]
	case t.Size() == 2:
		return portableGemm[uint16]
	case t.Size() == 4:
		return portableGemm[uint32]
	default:
		return portableGemm[uint64]
	}
}

func portableGemm[T elem.Number](g *Gemm) {
	const strip = 8 // sums that stay in registers
	finishes := g.Finish.Bias != nil || g.Finish.Residual != nil || g.Finish.Clamp
	for repeat := range g.Repeats + 1 {
		a, b, c := elem.As[T](g.A), elem.As[T](g.B)[repeat*g.BStep:], elem.As[T](g.C)[repeat*g.CStep:]
		for col := 0; col < g.Cols; col += strip {
			first := col/PanelWidth*g.PanelStride + col%PanelWidth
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
			at += PanelWidth
		}
	}
	return [8]T{s0, s1, s2, s3, s4, s5, s6, s7}
}

// PairGemm returns the kernel for which an element of A or B is two int16 that are neighbours in depth, and one of C
// is an int32. The sums wrap, and never saturate. It has no Finish.
func (s *Set) PairGemm() func(*Gemm) {
	if s.pairGemm == nil {
		return portablePairGemm
	}
	return s.pairGemm
}

func portablePairGemm(g *Gemm) {
	a, b, c := elem.As[[2]int16](g.A), elem.As[[2]int16](g.B), elem.As[int32](g.C)
	for repeat := range g.Repeats + 1 {
		for col := 0; col < g.Cols; col += PanelWidth {
			for row, start := range g.Rows {
				var sums [PanelWidth]int32
				out := c[repeat*g.CStep+row*g.CStride+col:][:min(PanelWidth, g.Cols-col)]
				if g.Accumulate {
					copy(sums[:], out)
				}
				at := repeat*g.BStep + col/PanelWidth*g.PanelStride
				for _, segment := range g.Segments {
					for _, x := range a[repeat*g.AStep+start+segment.Offset:][:segment.Len] {
						for j, w := range (*[PanelWidth][2]int16)(b[at:]) {
							sums[j] += int32(x[0])*int32(w[0]) + int32(x[1])*int32(w[1])
						}
						at += PanelWidth
					}
				}
				copy(out, sums[:])
			}
		}
	}
}
