package main

import "fmt"

// The sliding kernels are depthwise windows whose taps come in evenly spaced rows along the line of pixels.
// Neighbouring pixels then share most of their inputs, and each is loaded once. They need the channels that eachVector
// does, and at least groupPixels pixels. Registers are as for the window kernels, but R8 and R9 step between taps.

const widePixels = 6

func writeSlidingKernels(f *file) {
	for _, taps := range []int{3, 5, 7} {
		for _, stride := range []int{1, 2} {
			f.function(fmt.Sprintf("%sSliding%dBy%d", f.target.name, taps, stride), "(args *windowArgs)", 0, 8, func() { writeSliding(f, taps, stride) })
		}
	}
}

func writeSliding(f *file, taps, stride int) {
	loadWindowArgs(f)
	if stride == 2 {
		f.op("SARQ $1, R8")
	}
	f.op("LEAQ (R8)(R8*2), R9")
	f.op("VBROADCASTSS windowArgs_lo(DI), %s", f.top(2))
	f.op("VBROADCASTSS windowArgs_hi(DI), %s", f.top(1))
	next, done := f.here("group"), f.newLabel("done")
	group := func(pixels int) {
		f.eachVector("windowArgs_channels(DI)", f.target.lanes, func() { writeSlidingGroup(f, taps, stride, pixels) })
		f.op("SUBQ $%d, R11", pixels)
		f.op("JEQ %s", done)
		// A last group steps back to be a full one.
		f.op("MOVQ $%d, AX", pixels)
		f.op("CMPQ R11, $%d", groupPixels)
		f.unless("JGE", func() {
			f.op("LEAQ %d(R11), AX", pixels-groupPixels)
			f.op("MOVQ $%d, R11", groupPixels)
		})
		advancePixels(f)
		f.op("JMP %s", next)
	}
	f.op("CMPQ R11, $%d", widePixels)
	f.unless("JLT", func() { group(widePixels) })
	group(groupPixels)
	f.label(done)
}

func writeSlidingGroup(f *file, taps, stride, pixels int) {
	weight := func(tap int) string { return f.v(pixels + tap) }
	f.op("LEAQ (SI)(AX*4), R13")
	f.op("MOVQ windowArgs_weights(DI), R14")
	f.op("LEAQ (R14)(AX*4), R14")
	f.op("MOVQ windowArgs_bias(DI), CX")
	f.load("(CX)(AX*4)", f.v(0), "")
	for pixel := 1; pixel < pixels; pixel++ {
		f.op("VMOVAPS %s, %s", f.v(0), f.v(pixel))
	}
	f.op("MOVQ windowArgs_taps(DI), BX")
	row := f.here("row")
	for tap := range taps {
		f.op("MOVQ (%d*Tap__size+Tap_Weight)(BX), R12", tap)
		f.load("(R14)(R12*4)", weight(tap), "")
	}
	f.op("MOVQ Tap_In(BX), CX")
	f.op("LEAQ (R13)(CX*4), CX")
	for i := range (pixels-1)*stride + taps {
		if i > 0 && i%4 == 0 {
			f.op("LEAQ (CX)(R8*4), CX")
		}
		f.load([]string{"(CX)", "(CX)(R8*1)", "(CX)(R8*2)", "(CX)(R9*1)"}[i%4], f.top(3), "")
		for pixel := range pixels {
			if tap := i - pixel*stride; tap >= 0 && tap < taps {
				f.op("VFMADD231PS %s, %s, %s", f.top(3), weight(tap), f.v(pixel))
			}
		}
	}
	f.op("ADDQ $(%d*Tap__size), BX", taps)
	f.op("CMPQ BX, R10")
	f.op("JNE %s", row)
	f.op("LEAQ (DX)(AX*4), CX")
	f.op("MOVQ windowArgs_outStep(DI), R12")
	for pixel := range pixels {
		f.clamp(f.v(pixel), f.top(2), f.top(1))
		f.store(f.v(pixel), []string{"(CX)", "(CX)(R12*1)"}[pixel%2], "")
		if pixel%2 == 1 && pixel < pixels-1 {
			f.op("LEAQ (CX)(R12*2), CX")
		}
	}
}
