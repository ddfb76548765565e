package main

import (
	"fmt"
	"slices"
)

func writeWinogradKernels(f *file) {
	f.function(f.functionName("winograd_input"), "(args *winogradArgs)", (patch*patch+witnesses+2)*f.vectorBytes(), 8, func() { writeWinogradInput(f) })
	f.function(f.functionName("winograd_output"), "(args *winogradArgs)", (patch*tile+1)*f.vectorBytes(), 8, func() { writeWinogradOutput(f) })
	f.function(f.functionName("winograd_filter_row"), filterSignature, 0, 44, func() { writeWinogradFilter(f, false) })
	f.function(f.functionName("winograd_filter_mix"), filterSignature, 0, 44, func() { writeWinogradFilter(f, true) })
}

// startTile puts the arguments at DI, and aligned stack space at R14.
func startTile(f *file) {
	f.op("MOVQ args+0(FP), DI")
	loadStrides(f, "winogradArgs_pixelBytes(DI)", pixelStrides)
	loadStrides(f, "winogradArgs_pointBytes(DI)", pointStrides)
	f.op("LEAQ %d(SP), R14", f.vectorBytes()-1)
	f.op("ANDQ $%d, R14", -f.vectorBytes())
}

// eachChannels runs body for each vector of channels, with its byte offset in AX, and in R15 a bit for each pixel of
// the patch that exists.
func eachChannels(f *file, body func()) {
	f.eachVector("winogradArgs_channelBytes(DI)", f.vectorBytes(), func() {
		f.op("MOVQ winogradArgs_present(DI), R15")
		body()
	})
}

func startAt(f *file, register string, fields ...string) {
	f.op("MOVQ AX, %s", register)
	for _, field := range fields {
		f.op("ADDQ winogradArgs_%s(DI), %s", field, register)
	}
}

func (f *file) stackSlot(row, column int) string {
	return fmt.Sprintf("%d(R14)", (row*patch+column)*f.vectorBytes())
}

func (f *file) peakSlot(i int) string { return f.stackSlot(patch, i) }

func writeWinogradInput(f *file) {
	patchPeak := reserved(1)
	startTile(f)
	f.clear(f.v(0))
	for i := range witnesses + 1 {
		f.store(f.v(0), f.peakSlot(i), "")
	}
	eachChannels(f, func() {
		startAt(f, "SI", "image", "offset")
		for row := range patch {
			b, d := f.newBlock(), make([]vec, patch)
			for column := range d {
				d[column] = b.custom(func(f *file, result string, _ []string) {
					f.clear(result)
					f.op("TESTL $%d, R15", 1<<column)
					f.unless("JEQ", func() { f.load(strided("SI", column, pixelStrides), result, "") })
				})
			}
			peak := b.peakOf(d)
			if row > 0 {
				peak = b.higher(peak, patchPeak)
			}
			b.update(patchPeak, peak)
			for column, v := range b.transformInput(d) {
				b.store(v, f.stackSlot(column, row))
			}
			b.mustEmit(f, f.target.registerCount-1)
			f.op("SHRQ $%d, R15", patch)
			f.op("ADDQ winogradArgs_rowBytes(DI), SI")
		}
		raisePeaks(f, patchPeak)
		// Points are numbered by column first, so that each pass here writes six in a row.
		startAt(f, "DX", "points")
		for column := range patch {
			b, d := f.newBlock(), make([]vec, patch)
			for row := range d {
				d[row] = b.load(f.stackSlot(column, row))
			}
			for row, v := range b.transformInput(d) {
				b.store(v, strided("DX", row, pointStrides))
			}
			b.mustEmit(f, f.target.registerCount)
			f.op("LEAQ (DX)(%s*2), DX", pointStrides[1])
		}
	})
	b := f.newBlock()
	for i := range witnesses + 1 {
		b.effect(f.target.across(b, b.load(f.peakSlot(i)), (*block).higher), func(f *file, register string) {
			f.op("VMOVSS %s, (winogradArgs_peaks+%d)(DI)", low(register), 4*i)
		})
	}
	b.mustEmit(f, f.target.registerCount)
}

// raisePeaks takes in one vector of channels.
func raisePeaks(f *file, patchPeak vec) {
	startAt(f, "SI", "image")
	startAt(f, "DX", "gains")
	b := f.newBlock()
	gain := b.load("(DX)")
	for i := range witnesses + 1 {
		peak := patchPeak
		if i < witnesses {
			peak = b.abs(b.custom(func(f *file, result string, _ []string) {
				f.op("MOVQ (winogradArgs_witnesses+%d)(DI), CX", 8*i)
				f.load("(SI)(CX*1)", result, "")
			}))
		}
		b.store(b.higher(b.times(peak, gain), b.load(f.peakSlot(i))), f.peakSlot(i))
	}
	b.mustEmit(f, f.target.registerCount-1)
}

func writeWinogradOutput(f *file) {
	bias, lo, hi := f.top(3), f.top(2), f.top(1)
	startTile(f)
	eachChannels(f, func() {
		startAt(f, "SI", "points")
		for column := range patch {
			b, m := f.newBlock(), make([]vec, patch)
			for row := range m {
				m[row] = b.load(strided("SI", row, pointStrides))
			}
			for row, v := range b.transformOutput(m) {
				b.store(v, f.stackSlot(row, column))
			}
			b.mustEmit(f, f.target.registerCount-3)
			f.op("LEAQ (SI)(%s*2), SI", pointStrides[1])
		}
		startAt(f, "SI", "bias")
		f.load("(SI)", bias, "")
		f.op("VBROADCASTSS winogradArgs_lo(DI), %s", lo)
		f.op("VBROADCASTSS winogradArgs_hi(DI), %s", hi)
		startAt(f, "DX", "image", "offset")
		startAt(f, "SI", "residual", "offset")
		f.op("MOVQ winogradArgs_residual(DI), BX")
		for row := range tile {
			b, m := f.newBlock(), make([]vec, patch)
			for column := range m {
				m[column] = b.load(f.stackSlot(row, column))
			}
			for column, v := range b.transformOutput(m) {
				b.effect(b.plus(v, pinned(bias)), func(f *file, v string) {
					f.op("TESTL $%d, R15", 1<<column)
					f.unless("JEQ", func() {
						f.op("TESTQ BX, BX")
						f.unless("JEQ", func() { f.op("VADDPS %s, %s, %s", strided("SI", column, pixelStrides), v, v) })
						f.clamp(v, lo, hi)
						f.store(v, strided("DX", column, pixelStrides), "")
					})
				})
			}
			b.mustEmit(f, f.target.registerCount-3)
			f.op("SHRQ $%d, R15", patch)
			f.op("ADDQ winogradArgs_rowBytes(DI), SI")
			f.op("ADDQ winogradArgs_rowBytes(DI), DX")
		}
	})
}

func writeWinogradFilter(f *file, mix bool) {
	f.op("MOVQ dst+0(FP), DI")
	f.op("MOVQ src+8(FP), SI")
	loadStrides(f, "tapBytes+16(FP)", pixelStrides)
	loadStrides(f, "pointBytes+24(FP)", pointStrides)
	f.op("MOVQ n+32(FP), CX")
	f.op("VBROADCASTSS point+40(FP), %s", f.v(15))
	factors := []float32{pointA, -pointA, pointA * pointA, pointB, -pointB, pointB * pointB}
	for i, x := range factors {
		f.target.assign(f, f.v(9+i), number(x))
	}
	f.op("LEAQ (SI)(R9*2), DX")
	top := f.here("vector")
	var across vec
	if mix {
		across = pinned(f.v(15))
	}
	b := f.newBlock()
	b.transformFilter(across,
		func(x float32) vec { return pinned(f.v(9 + slices.Index(factors, x))) },
		func(i int) vec { return b.load(strided([]string{"SI", "DX"}[i/patch], i%patch, pixelStrides)) },
		func(x vec, row int) { b.store(x, strided("DI", row, pointStrides)) })
	b.mustEmit(f, 9)
	for _, register := range []string{"SI", "DX", "DI"} {
		f.op("ADDQ $%d, %s", f.vectorBytes(), register)
	}
	f.op("SUBQ $%d, CX", f.target.lanes)
	f.op("JGT %s", top)
}
