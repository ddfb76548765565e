package array

import (
	"encoding/binary"
	"slices"

	"github.com/kn/kn/dtype"
)

// BigEndian says whether this machine keeps the highest byte of an element first.
var BigEndian = binary.NativeEndian.Uint16([]byte{1, 0}) != 1

// Reorder converts elements in place between this machine's byte order and a file's, in either direction.
func Reorder(data []byte, t dtype.Type, fileIsBigEndian bool) {
	if fileIsBigEndian != BigEndian && t.Size() > 1 {
		for element := range slices.Chunk(data, t.Size()) {
			slices.Reverse(element)
		}
	}
}

// FromFile converts, in place, a new array that was filled from a file. Files take any byte but 0 as true, while Go
// and the kernels rely on 1.
func FromFile(a Array, fileIsBigEndian bool) Array {
	if a.DType == dtype.Bool {
		for i, b := range a.Data {
			a.Data[i] = min(b, 1)
		}
	}
	Reorder(a.Data, a.DType, fileIsBigEndian)
	return a
}
