package elem

import "unsafe"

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

// Fill repeats one element all through dst.
func Fill(dst, element []byte) {
	for n := copy(dst, element); n < len(dst); n *= 2 {
		copy(dst[n:], dst[:n])
	}
}
