package simd

import (
	"fmt"
	"unsafe"

	"github.com/kn/kn/internal/core/elem"
)

// CodeCols is the columns in a panel of packed codes, and in one of the float32 product.
const CodeCols = 16

// A PanelRow has a number for each column of a panel.
type PanelRow = [CodeCols]float32

// An Unpacker stores (number - zero) * scale for each code in some rows of bytes. A byte holds codes of one column,
// so each row of bytes makes a row of dst for each of those.
type Unpacker func(dst []PanelRow, codes [][CodeCols]byte, zeros, scales *PanelRow)

// Unpacker returns the one for a coding.
func (s *Set) Unpacker(c elem.Coding) Unpacker {
	var kernels []vectorFunc
	for first := 0; first < 8; first += c.Bits() {
		kernels = append(kernels, s.elementwise[fmt.Sprintf("unpack_%v_from%d", c, first)])
	}
	if kernels[0] == nil {
		return portableUnpacker(c)
	}
	start := func(row *PanelRow) *byte { return (*byte)(unsafe.Pointer(&row[0])) }
	return func(dst []PanelRow, codes [][CodeCols]byte, zeros, scales *PanelRow) {
		_ = dst[len(codes)*len(kernels)-1]
		for i, kernel := range kernels {
			kernel(start(&dst[i]), &codes[0][0], start(zeros), start(scales), len(codes)*CodeCols, 0, 0)
		}
	}
}

func portableUnpacker(c elem.Coding) Unpacker {
	table, perByte := c.Table(), c.PerByte()
	return func(dst []PanelRow, codes [][CodeCols]byte, zeros, scales *PanelRow) {
		for i := range len(codes) * perByte {
			out, numbers := &dst[i], table[i%perByte:]
			for col, code := range &codes[i/perByte] {
				out[col] = (numbers[int(code)*perByte] - zeros[col]) * scales[col]
			}
		}
	}
}
