package elem

import (
	"encoding/binary"
	"unsafe"
)

// A Grid is a matrix of elements within Data. Positions and strides count elements, and strides may be negative.
type Grid struct {
	Data             []byte
	Offset, Row, Col int
}

// CopyGrid copies rows x cols elements of the given width in bytes. The grids must not overlap.
func CopyGrid(width int, dst, src Grid, rows, cols int) {
	const shortRow = 32 // below this many bytes, or repeats, calls to copy cost more than they save
	switch {
	case dst.Col == 1 && src.Col == 1 && cols*width >= shortRow:
		for r := range rows {
			d, s := (dst.Offset+r*dst.Row)*width, (src.Offset+r*src.Row)*width
			copy(dst.Data[d:d+cols*width], src.Data[s:s+cols*width])
		}
	case dst.Col == 1 && src.Col == 0 && cols >= shortRow:
		for r := range rows {
			Fill(dst.Data[(dst.Offset+r*dst.Row)*width:][:cols*width], src.Data[(src.Offset+r*src.Row)*width:][:width])
		}
	case width == 1 && min(rows, cols) >= 8 && dst.Col == 1 && src.Row == 1:
		transposeBytes(dst, src, rows, cols)
	case width == 1:
		copyGrid[uint8](dst, src, rows, cols)
	case width == 2:
		copyGrid[uint16](dst, src, rows, cols)
	case width == 4:
		copyGrid[uint32](dst, src, rows, cols)
	default:
		copyGrid[uint64](dst, src, rows, cols)
	}
}

func copyGrid[T Integer](dst, src Grid, rows, cols int) {
	const shortLoop = 8
	if cols < shortLoop && rows > cols {
		dst.Row, dst.Col, src.Row, src.Col, rows, cols = dst.Col, dst.Row, src.Col, src.Row, cols, rows
	}
	out, in := As[T](dst.Data), As[T](src.Data)
	if rows == 3 && dst.Row == 1 && dst.Col == 3 && src.Col == 1 { // the colour planes of an image become pixels
		red, green, blue := in[src.Offset:][:cols], in[src.Offset+src.Row:][:cols], in[src.Offset+2*src.Row:][:cols]
		pixels := As[[3]T](Bytes(out[dst.Offset:]))[:cols]
		for i := range pixels {
			pixels[i] = [3]T{red[i], green[i], blue[i]}
		}
		return
	}
	if rows == 2 && dst.Row == 1 && dst.Col == 2 && src.Col == 1 { // pairs, or each element twice
		firsts, seconds, pairs := in[src.Offset:][:cols], in[src.Offset+src.Row:][:cols], As[[2]T](Bytes(out[dst.Offset:]))[:cols]
		for i := range pairs {
			pairs[i] = [2]T{firsts[i], seconds[i]}
		}
		return
	}
	for r := 0; r < rows && cols > 0; r++ {
		copyLine(out, in, dst.Offset+r*dst.Row, src.Offset+r*src.Row, dst.Col, src.Col, cols)
	}
}

// copyLine checks only the ends of the line, which halves its time.
func copyLine[T Integer](out, in []T, to, from, toStep, fromStep, n int) {
	_, _ = out[to+(n-1)*toStep], in[from+(n-1)*fromStep]
	d, s, width := unsafe.Pointer(&out[to]), unsafe.Pointer(&in[from]), int(unsafe.Sizeof(in[0]))
	toStep, fromStep = toStep*width, fromStep*width
	move := func(i int) { *(*T)(unsafe.Add(d, i*toStep)) = *(*T)(unsafe.Add(s, i*fromStep)) }
	for ; n > 4; n, d, s = n-4, unsafe.Add(d, 4*toStep), unsafe.Add(s, 4*fromStep) {
		move(0)
		move(1)
		move(2)
		move(3)
	}
	for i := range n {
		move(i)
	}
}

// transposeBytes takes squares of 8x8 bytes as eight words. The last ones step back to be whole.
func transposeBytes(dst, src Grid, rows, cols int) {
	// trade swaps the upper fields of a with the lower ones of b.
	trade := func(a, b, lower uint64, bits uint) (uint64, uint64) {
		t := (a>>bits ^ b) & lower
		return a ^ t<<bits, b ^ t
	}
	for r := 0; r < rows; r += 8 {
		for c := 0; c < cols; c += 8 {
			row, col := min(r, rows-8), min(c, cols-8)
			from, to := src.Offset+row+col*src.Col, dst.Offset+row*dst.Row+col
			load := func(i int) uint64 { return binary.LittleEndian.Uint64(src.Data[from+i*src.Col:]) }
			store := func(i int, word uint64) { binary.LittleEndian.PutUint64(dst.Data[to+i*dst.Row:], word) }
			const ones, twos, fours = 0x00ff00ff00ff00ff, 0x0000ffff0000ffff, 0x00000000ffffffff
			w0, w1 := trade(load(0), load(1), ones, 8)
			w2, w3 := trade(load(2), load(3), ones, 8)
			w4, w5 := trade(load(4), load(5), ones, 8)
			w6, w7 := trade(load(6), load(7), ones, 8)
			w0, w2 = trade(w0, w2, twos, 16)
			w1, w3 = trade(w1, w3, twos, 16)
			w4, w6 = trade(w4, w6, twos, 16)
			w5, w7 = trade(w5, w7, twos, 16)
			w0, w4 = trade(w0, w4, fours, 32)
			w1, w5 = trade(w1, w5, fours, 32)
			w2, w6 = trade(w2, w6, fours, 32)
			w3, w7 = trade(w3, w7, fours, 32)
			store(0, w0)
			store(1, w1)
			store(2, w2)
			store(3, w3)
			store(4, w4)
			store(5, w5)
			store(6, w6)
			store(7, w7)
		}
	}
}

// Fill repeats one element all through dst.
func Fill(dst, element []byte) {
	for n := copy(dst, element); n < len(dst); n *= 2 {
		copy(dst[n:], dst[:n])
	}
}
