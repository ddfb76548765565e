package tensorio

import (
	"io"
	"slices"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/core/array"
)

// The byte orders, as NumPy writes them.
const littleEndian, bigEndian = '<', '>'

func nativeOrder() byte {
	if array.BigEndian {
		return bigEndian
	}
	return littleEndian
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
	array.FromFile(a, order == bigEndian)
	return nil
}

// writeRaw writes the elements of a dense array, little-endian.
func writeRaw(w io.Writer, a array.Array) error {
	data := a.Bytes()
	if array.BigEndian {
		data = slices.Clone(data)
		array.Reorder(data, a.DType, false)
	}
	_, err := w.Write(data)
	return err
}
