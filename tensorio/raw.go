package tensorio

import (
	"encoding/binary"
	"io"
	"slices"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/array"
)

// The byte orders, as NumPy writes them.
const littleEndian, bigEndian = '<', '>'

func nativeOrder() byte {
	if binary.NativeEndian.Uint16([]byte{1, 0}) == 1 {
		return littleEndian
	}
	return bigEndian
}

func typeWithCode(codes map[dtype.Type]string, code string) (dtype.Type, bool) {
	for t, known := range codes {
		if code == known {
			return t, true
		}
	}
	return 0, false
}

// readRaw fills a new array with elements that lie one after another in the given byte order.
func readRaw(r io.Reader, a array.Array, order byte) error {
	if _, err := io.ReadFull(r, a.Data); err != nil {
		return err
	}
	if order != nativeOrder() {
		swapBytes(a.Data, a.DType)
	}
	if a.DType == dtype.Bool {
		// NumPy takes any byte but 0 as true, while kernels rely on 1.
		for i, b := range a.Data {
			a.Data[i] = min(b, 1)
		}
	}
	return nil
}

// writeRaw writes the elements of a dense array, little-endian.
func writeRaw(w io.Writer, a array.Array) error {
	data := a.Bytes()
	if nativeOrder() != littleEndian {
		data = slices.Clone(data)
		swapBytes(data, a.DType)
	}
	_, err := w.Write(data)
	return err
}

func swapBytes(data []byte, t dtype.Type) {
	for element := range slices.Chunk(data, t.Size()) {
		slices.Reverse(element)
	}
}
