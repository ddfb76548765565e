package cpu

import (
	"bytes"
	"encoding/binary"

	"github.com/kn/kn/internal/core/elem"
	"github.com/kn/kn/internal/core/ir"
	"github.com/kn/kn/kernels"
)

// prepareWhere prepares ir.CountTrue and ir.WhereTrue, which go through a mask eight bools at a time.
func prepareWhere(s *kernels.Step) kernel {
	_, counts := s.Op.(ir.CountTrue)
	return func(b *binder) {
		mask, out := b.resolve(s.Args[0]), b.resolve(s.Out)
		b.add(1, func(w *worker, _ int) {
			bools, results, found := w.array(&mask).Bytes(), elem.As[int64](w.array(&out).Bytes()), 0
			w.inPieces(0, len(bools), 1, func(first, end int) {
				if counts {
					found += end - first - bytes.Count(bools[first:end], []byte{0})
				} else {
					found += listTrue(results[found:], bools[:end], first)
				}
			})
			if counts {
				results[0] = int64(found)
			}
		})
	}
}

// listTrue lists the positions from one on, as far as there is room, and returns how many it has listed.
func listTrue(positions []int64, bools []byte, at int) (found int) {
	for ; at+8 <= len(bools) && found+8 <= len(positions); at += 8 {
		if binary.LittleEndian.Uint64(bools[at:]) == 0 {
			continue
		}
		for i, is := range bools[at : at+8] {
			positions[found] = int64(at + i)
			found += int(min(is, 1))
		}
	}
	for ; at < len(bools) && found < len(positions); at++ {
		if bools[at] != 0 {
			positions[found], found = int64(at), found+1
		}
	}
	return found
}
