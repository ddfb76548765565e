package simd

import (
	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/core/elem"
	"github.com/kn/kn/internal/core/ir"
)

// copyLoops are the assembly for the commonest ways in which words are out of order. A set without them has nil.
type copyLoops struct {
	fill                    vectorFunc
	evens, interleave, swap elem.Loop
}

func (s *Set) findCopyLoops() {
	words := elem.As[uint32]
	s.copies = copyLoops{
		fill:  s.elementwise["fill"],
		evens: s.Loop(ir.Cast{To: dtype.I32}, dtype.I64),
		interleave: s.accelerate("interleave", signature{dst: 8, a: 4, b: 4}, 0, 0, func(dst, a, b, _ []byte) {
			for i, out := 0, elem.As[[2]uint32](dst); i < len(out); i++ {
				out[i] = [2]uint32{words(a)[i], words(b)[i]}
			}
		}),
		swap: s.accelerate("swap_neighbours", signature{dst: 4, a: 4}, 0, 0, nil),
	}
}

// CopyGrid is elem.CopyGrid, with fast ways to transpose, to repeat, and to take words apart or together in pairs.
func (s *Set) CopyGrid(width int, dst, src elem.Grid, rows, cols int) {
	const long = 16
	switch isNative := s.copies.fill != nil; {
	case isNative && width >= 4 && dst.Col == 1 && src.Col == 0 && cols >= long:
		for r := range rows {
			s.fill(dst.Data[(dst.Offset+r*dst.Row)*width:][:cols*width], src.Data[(src.Offset+r*src.Row)*width:][:width])
		}
	case width != 4:
		elem.CopyGrid(width, dst, src, rows, cols)
	case isNative && cols == 2 && rows >= long && dst.Col == 1 && dst.Row == 2 && src.Row == 1:
		s.copies.interleave(dst.Data[4*dst.Offset:][:8*rows], src.Data[4*src.Offset:], src.Data[4*(src.Offset+src.Col):], nil)
	case isNative && cols == 2 && rows >= long && dst.Col == 1 && dst.Row == 2 && src.Row == 2 && src.Col == -1:
		s.copies.swap(dst.Data[4*dst.Offset:][:8*rows], src.Data[4*(src.Offset-1):], nil, nil)
	case isNative && cols >= long && dst.Col == 1 && src.Col == 2:
		for r := range rows {
			s.evens(dst.Data[4*(dst.Offset+r*dst.Row):][:4*cols], src.Data[4*(src.Offset+r*src.Row):])
		}
	case src.Col == 1 && dst.Row == 1 && dst.Col > 1 && src.Row > 1:
		s.transpose(dst, src, rows, cols)
	case src.Row == 1 && dst.Col == 1 && dst.Row > 1 && src.Col > 1:
		dst.Row, dst.Col, src.Row, src.Col = dst.Col, dst.Row, src.Col, src.Row
		s.transpose(dst, src, cols, rows)
	default:
		elem.CopyGrid(width, dst, src, rows, cols)
	}
}

// fill takes an element of one word or two, and at least 64 bytes. The end steps back to be whole vectors.
func (s *Set) fill(dst, element []byte) {
	const whole = 64
	p, q := floats(element)[0], floats(element)[len(element)/4-1]
	s.copies.fill(&dst[0], nil, nil, nil, len(dst)/whole*whole/4, p, q)
	if len(dst)%whole != 0 {
		s.copies.fill(&dst[len(dst)-whole], nil, nil, nil, whole/4, p, q)
	}
}

// evens copies every other word. The kernel reads the one after each too, which the last may not have.
func (s *Set) evens(dst, src []byte) {
	if last := len(dst) - 4; len(src) < 2*len(dst) {
		copy(dst[last:], src[2*last:][:4])
		dst = dst[:last]
	}
	s.copies.evens(dst, src, nil, nil)
}
