package main

import "fmt"

// The window kernels combine the taps of a line of pixels, each channel by itself.
//
//	DI  the windowArgs      SI, DX    the group's first pixel in the input and the output
//	AX  the channel         R8, R9    one and three steps between input pixels
//	BX  the tap             R10       the end of the taps
//	R11 the pixels left     CX, R12   what a tap reads: input and weights
//	R13 the input, R14 the weights, both at the channel
const groupPixels = 4

type windowKind string

const (
	weighted windowKind = "Depthwise"
	largest  windowKind = "MaxPool"
	summed   windowKind = "SumPool"
	// largestBytes takes each word as four unsigned channels.
	largestBytes windowKind = "MaxOfBytes"
)

func writeWindowKernels(f *file) {
	for _, kind := range []windowKind{weighted, largest, summed, largestBytes} {
		f.function(f.functionName(string(kind)), "(args *windowArgs)", 0, 8, func() { writeWindow(f, kind) })
	}
	writeSlidingKernels(f)
}

func loadWindowArgs(f *file) {
	f.op("MOVQ args+0(FP), DI")
	for _, field := range [][2]string{{"in", "SI"}, {"out", "DX"}, {"inStep", "R8"}, {"pixels", "R11"}, {"tapsEnd", "R10"}} {
		f.op("MOVQ windowArgs_%s(DI), %s", field[0], field[1])
	}
	f.op("ADDQ windowArgs_taps(DI), R10")
}

// advancePixels moves SI and DX on by the number of pixels in AX.
func advancePixels(f *file) {
	for _, pair := range [][2]string{{"inStep", "SI"}, {"outStep", "DX"}} {
		f.op("MOVQ windowArgs_%s(DI), CX", pair[0])
		f.op("IMULQ AX, CX")
		f.op("ADDQ CX, %s", pair[1])
	}
}

func writeWindow(f *file, kind windowKind) {
	loadWindowArgs(f)
	f.op("LEAQ (R8)(R8*2), R9")
	f.op("VBROADCASTSS windowArgs_lo(DI), %s", f.v(13))
	f.op("VBROADCASTSS windowArgs_hi(DI), %s", f.v(14))
	f.op("MOVQ windowArgs_channels(DI), CX")
	f.op("ANDQ $%d, CX", f.target.lanes-1)
	mask := f.firstLanes(f.v(15), "CX", "AX")
	done := f.newLabel("done")
	f.op("CMPQ R11, $%d", groupPixels)
	f.unless("JLT", func() {
		// The last group steps back to be a full one, and writes some pixels again.
		group := f.here("group")
		writeChannels(f, kind, mask, groupPixels, 2, 1)
		f.op("SUBQ $%d, R11", groupPixels)
		f.op("JEQ %s", done)
		f.op("MOVQ $%d, AX", groupPixels)
		f.op("CMPQ R11, AX")
		f.unless("JGE", func() { f.op("XCHGQ R11, AX") })
		advancePixels(f)
		f.op("JMP %s", group)
	})
	pixel := f.here("pixel")
	writeChannels(f, kind, mask, 1, 8, 4, 1)
	f.op("ADDQ R8, SI")
	f.op("ADDQ windowArgs_outStep(DI), DX")
	f.op("DECQ R11")
	f.op("JNE %s", pixel)
	f.label(done)
}

// writeChannels covers all channels of some pixels, with as many vectors at a time as it can of those given.
func writeChannels(f *file, kind windowKind, mask string, pixels int, widths ...int) {
	f.op("XORL AX, AX")
	for _, vectors := range widths {
		top := f.here("channels")
		f.op("LEAQ %d(AX), CX", vectors*f.target.lanes)
		f.op("CMPQ CX, windowArgs_channels(DI)")
		f.unless("JGT", func() {
			windowTile{f, kind, pixels, vectors, ""}.write()
			f.op("ADDQ $%d, AX", vectors*f.target.lanes)
			f.op("JMP %s", top)
		})
	}
	f.op("CMPQ AX, windowArgs_channels(DI)")
	f.unless("JEQ", windowTile{f, kind, pixels, 1, mask}.write)
}

type windowTile struct {
	*file
	kind            windowKind
	pixels, vectors int
	mask            string // or nothing, for all lanes
}

func (t windowTile) each(visit func(sum string, pixel, offset int)) {
	for pixel := range t.pixels {
		for vector := range t.vectors {
			visit(t.v(pixel*t.vectors+vector), pixel, vector*t.vectorBytes())
		}
	}
}

func (t windowTile) write() {
	t.op("LEAQ (SI)(AX*4), R13")
	if t.kind == weighted {
		t.op("MOVQ windowArgs_bias(DI), CX")
		t.op("MOVQ windowArgs_weights(DI), R14")
		t.op("LEAQ (R14)(AX*4), R14")
	}
	t.each(func(sum string, pixel, offset int) {
		switch {
		case pixel > 0:
			t.op("VMOVAPS %s, %s", t.v(offset/t.vectorBytes()), sum)
		case t.kind == weighted:
			t.load(fmt.Sprintf("%d(CX)(AX*4)", offset), sum, t.mask)
		case t.kind == largest:
			t.target.assign(t.file, sum, number(-infinity))
		default:
			t.clear(sum)
		}
	})
	t.op("MOVQ windowArgs_taps(DI), BX")
	tap := t.here("tap")
	t.writeTap()
	t.op("ADDQ $Tap__size, BX")
	t.op("CMPQ BX, R10")
	t.op("JNE %s", tap)
	t.writeStores()
}

func (t windowTile) writeTap() {
	t.op("MOVQ Tap_In(BX), CX")
	t.op("LEAQ (R13)(CX*4), CX")
	if t.kind == weighted {
		t.op("MOVQ Tap_Weight(BX), R12")
	}
	t.each(func(sum string, pixel, offset int) {
		x := fmt.Sprint(offset, []string{"(CX)", "(CX)(R8*1)", "(CX)(R8*2)", "(CX)(R9*1)"}[pixel])
		if t.mask != "" || t.kind == largest {
			t.load(x, t.v(10), t.mask)
			x = t.v(10)
		}
		switch t.kind {
		case weighted:
			weight := t.v(8 + offset/t.vectorBytes()%2)
			if pixel == 0 {
				t.load(fmt.Sprintf("%d(R14)(R12*4)", offset), weight, t.mask)
			}
			t.op("VFMADD231PS %s, %s, %s", x, weight, sum)
		case largest:
			t.raise(sum, x)
		case largestBytes:
			t.op("VPMAXUB %s, %s, %s", x, sum, sum)
		default:
			t.op("VADDPS %s, %s, %s", x, sum, sum)
		}
	})
}

func (t windowTile) writeStores() {
	if t.kind == summed {
		t.op("VBROADCASTSS windowArgs_divisor(DI), %s", t.v(8))
	}
	t.op("LEAQ (DX)(AX*4), CX")
	t.each(func(sum string, pixel, offset int) {
		if pixel > 0 && offset == 0 {
			t.op("ADDQ windowArgs_outStep(DI), CX")
		}
		switch t.kind {
		case weighted:
			t.clamp(sum, t.v(13), t.v(14))
		case summed:
			t.op("VDIVPS %s, %s, %s", t.v(8), sum, sum)
		}
		t.store(sum, fmt.Sprintf("%d(CX)", offset), t.mask)
	})
}
