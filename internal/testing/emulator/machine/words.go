package machine

import (
	"encoding/binary"

	"github.com/kn/kn/internal/testing/emulator/alu"
)

// loadWords is the fast path for loads of 32-bit elements, which with fma are most of a matrix product. Whatever
// its quick tests cannot clear goes through warp.access.
func loadWords(results []int, from address) action {
	size := 4 * len(results)
	return func(w *warp, mask uint32) {
		var to [4]*alu.Row
		for i, row := range results {
			to[i] = &w.rows[row]
		}
		if from.space == shared {
			loadSharedWords(w, mask, &to, &from, size)
		} else {
			loadOtherWords(w, mask, &to, &from, size)
		}
	}
}

func spread(to *[4]*alu.Row, lane int, data []byte) {
	to[0][lane] = uint64(binary.LittleEndian.Uint32(data))
	if len(data) >= 8 {
		to[1][lane] = uint64(binary.LittleEndian.Uint32(data[4:8]))
	}
	if len(data) >= 16 {
		high := binary.LittleEndian.Uint64(data[8:16])
		to[2][lane], to[3][lane] = high, high>>32
	}
}

func loadSharedWords(w *warp, mask uint32, to *[4]*alu.Row, from *address, size int) {
	s, base := &w.block.shared, &w.rows[from.base]
	shift, limit := s.cellShift&63, uint64(max(len(s.data)-size+1, 0))
	cleared := limit // the last offset that was found settled
	for ; mask != 0; mask &= mask - 1 {
		lane := firstLane(mask)
		offset := (base[lane]+from.offset)&from.width - sharedStart
		end := offset + uint64(size)
		if offset < limit && offset&uint64(size-1) == 0 &&
			(offset == cleared || s.settled(s.cells[offset>>shift:end>>shift])) {
			cleared = offset
		} else {
			w.access(shared, reading, lane, offset+sharedStart, size)
		}
		spread(to, lane, s.data[offset:end])
	}
}

func loadOtherWords(w *warp, mask uint32, to *[4]*alu.Row, from *address, size int) {
	for ; mask != 0; mask &= mask - 1 {
		lane := firstLane(mask)
		spread(to, lane, w.access(from.space, reading, lane, from.of(w, lane), size))
	}
}
