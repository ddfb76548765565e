package simd

import (
	"testing"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/core/elem"
)

func TestUnpack(t *testing.T) {
	eachSet(t, func(t *testing.T, s *Set, f *fence) {
		if panel := s.Product(dtype.F32).Panel; panel != CodeCols {
			t.Fatalf("the product reads panels of %d", panel)
		}
		for _, c := range []elem.Coding{elem.Uint8, elem.Int8, elem.Uint4, elem.Int4, elem.Uint2, elem.Int2, elem.BnbNormal4} {
			for _, rows := range []int{1, 2, 3, 4, 5, 7, 17} {
				f.reset(placements()[rows%3])
				codes, zeros, scales := f.bytes(rows*CodeCols, 1), f.floats(CodeCols), f.floats(CodeCols)
				got := f.floats(len(codes) * c.PerByte())
				for i := range codes {
					codes[i] = byte(i * 37) // which is every byte, given enough
				}
				want := make([]float32, len(got))
				for i := range want {
					row, col := i/CodeCols, i%CodeCols
					code := c.At(codes[row/c.PerByte()*CodeCols+col:], row%c.PerByte())
					want[i] = (c.Value(code) - zeros[col]) * scales[col]
				}
				s.Unpacker(c)(elem.As[PanelRow](elem.Bytes(got)), elem.As[[CodeCols]byte](codes), (*PanelRow)(zeros), (*PanelRow)(scales))
				expectClose(t, []any{c, rows}, got, want, 0)
			}
		}
	})
}
