package main

import "fmt"

// The transforms take 8 channels at a time, as two vectors. The first pass leaves its lines on the stack for the
// second, and lineRegisters point at the pixels or the points of a line.
const (
	stripVectors = 2
	stripBytes   = stripVectors * neonBytes

	stripAt, linesLeft      = "R7", "R8" // the bytes of channels done; in this pass
	pixelStride, rowStride  = "R9", "R10"
	pointStride             = "R11"
	presentPixels           = "R12" // a bit for each, from the line's first
	imageLine, pointsLine   = "R13", "R14"
	stackLine, residualLine = "R15", "R19"
	residualBase            = "R20"

	// The first word of a frame is the return address. This leaves another, to keep vectors aligned.
	firstLocal = 16
)

func winogradField(name string) string { return field("winogradArgs", name) }

func writeNeonWinogradKernels(plain *file) {
	f := neonFile{plain}
	frame := func(lines int) int { return firstLocal - 8 + lines*patch*stripBytes }
	f.function("neonWinogradInput", "(args *winogradArgs)", frame(patch), 8, func() {
		for i := range witnesses + 1 {
			f.word(zero, f.place(neonPeak(i)))
		}
		f.eachStrip(belowPeaks, neonFile.writeInputStrip)
		b := f.newBlock()
		for i := range witnesses + 1 {
			b.effect(neon.across(b, neonPeak(i), (*block).higher), func(f *file, register string) {
				f.op("FMOVS %s, (winogradArgs_peaks+%d)(%s)", scalar(register), 4*i, neonArgs)
			})
		}
		b.mustEmit(plain, belowPeaks)
	})
	f.function("neonWinogradOutput", "(args *winogradArgs)", frame(tile), 8, func() {
		f.eachStrip(firstFinishRegister, neonFile.writeOutputStrip)
	})
	f.function("neonWinogradFilterRow", filterSignature, 0, 44, func() { f.writeWinogradFilter(false) })
	f.function("neonWinogradFilterMix", filterSignature, 0, 44, func() { f.writeWinogradFilter(true) })
}

func (f neonFile) eachStrip(limit int, body func(f neonFile, emit func(*block))) {
	f.op("MOVD args+0(FP), %s", neonArgs)
	for _, pair := range [][2]string{{"pixelBytes", pixelStride}, {"rowBytes", rowStride}, {"pointBytes", pointStride}} {
		f.op("MOVD %s, %s", winogradField(pair[0]), pair[1])
	}
	f.op("MOVD ZR, %s", stripAt)
	f.withConstants(limit, func(f neonFile, emit func(*block)) {
		top := f.here("strip")
		f.op("MOVD %s, %s", winogradField("present"), presentPixels)
		f.startAt(pointsLine, "points")
		f.startAt(imageLine, "image", "offset")
		body(f, emit)
		f.op("ADD $%d, %s", stripBytes, stripAt)
		f.op("MOVD %s, %s", winogradField("channelBytes"), scratch)
		f.op("CMP %s, %s", scratch, stripAt)
		f.op("BLT %s", top)
	})
}

// startAt sets a register to the sum of some fields and the strip's offset.
func (f neonFile) startAt(register string, fields ...string) {
	sum := stripAt
	for _, name := range fields {
		f.op("MOVD %s, %s", winogradField(name), scratch)
		f.op("ADD %s, %s, %s", scratch, sum, register)
		sum = register
	}
}

// pass runs body for each line, with stackLine so many strips further on each time.
func (f neonFile) pass(lines, stackStep int, body func()) {
	f.op("ADD $%d, RSP, %s", firstLocal, stackLine)
	f.op("MOVD $%d, %s", lines, linesLeft)
	top := f.here("line")
	body()
	f.op("ADD $%d, %s", stackStep*stripBytes, stackLine)
	f.op("SUBS $1, %s", linesLeft)
	f.op("BNE %s", top)
}

// transformLine transforms each vector of a strip. load and store get an item's index and the offset in the strip.
func (f neonFile) transformLine(
	transform func(*block, []vec) []vec, load func(b *block, i, offset int) vec, store func(b *block, x vec, i, offset int),
) *block {
	b := f.newBlock()
	for offset := 0; offset < stripBytes; offset += neonBytes {
		line := make([]vec, patch)
		for i := range line {
			line[i] = load(b, i, offset)
		}
		for i, x := range transform(b, line) {
			store(b, x, i, offset)
		}
	}
	return b
}

// What the first pass stores down a column of the stack, the second loads along a row.
func storeToStack(b *block, x vec, i, offset int) { b.write(x, stackLine, i*patch*stripBytes+offset) }
func loadFromStack(b *block, i, offset int) vec   { return b.read(stackLine, i*stripBytes+offset) }

func (f neonFile) nextPoints() {
	f.spread(lineRegisters, pointsLine, pointStride)
	f.op("ADD %s, %s, %s", pointStride, lineRegisters[patch-1], pointsLine)
}

func (f neonFile) ifPresent(column int, body func()) {
	f.unless(fmt.Sprintf("TBZ $%d, %s,", column, presentPixels), body)
}

func (f neonFile) nextRow() {
	f.op("LSR $%d, %s", patch, presentPixels)
	f.op("ADD %s, %s", rowStride, imageLine)
}

// The last registers have the peaks so far, and below those is the patch's peak in each channel of the strip.
const belowPeaks = 32 - (witnesses + 1) - stripVectors

func neonPeak(i int) vec       { return reserved(1 + i) }
func stripPeak(offset int) vec { return neonPeak(witnesses + 1 + offset/neonBytes) }

func (f neonFile) raisePeaks(emit func(*block)) {
	f.startAt(imageLine, "image")
	f.startAt(scratch2, "gains")
	for i, register := range lineRegisters[:witnesses] {
		f.op("MOVD (winogradArgs_witnesses+%d)(%s), %s", 8*i, neonArgs, register)
		f.op("ADD %s, %s", imageLine, register)
	}
	b := f.newBlock()
	for offset := 0; offset < stripBytes; offset += neonBytes {
		gain := b.read(scratch2, offset)
		for i := range witnesses + 1 {
			peak := stripPeak(offset)
			if i < witnesses {
				peak = b.abs(b.read(lineRegisters[i], offset))
			}
			b.update(neonPeak(i), b.higher(b.times(peak, gain), neonPeak(i)))
		}
	}
	emit(b)
}

func (f neonFile) writeInputStrip(emit func(*block)) {
	for offset := 0; offset < stripBytes; offset += neonBytes {
		f.word(zero, f.place(stripPeak(offset)))
	}
	f.pass(patch, 1, func() {
		f.spread(lineRegisters, imageLine, pixelStride)
		emit(f.transformLine((*block).transformInput, func(b *block, column, offset int) vec {
			x := b.custom(func(_ *file, result string, _ []string) {
				f.word(zero, result)
				f.ifPresent(column, func() { f.read(slot{result, lineRegisters[column], offset}) })
			})
			b.update(stripPeak(offset), b.higher(b.abs(x), stripPeak(offset)))
			return x
		}, storeToStack))
		f.nextRow()
	})
	f.raisePeaks(emit)
	f.pass(patch, patch, func() {
		f.nextPoints()
		emit(f.transformLine((*block).transformInput, loadFromStack, func(b *block, x vec, row, offset int) {
			b.write(x, lineRegisters[row], offset)
		}))
	})
}

// From this register on are the bias, the bounds and a spare one.
const firstFinishRegister = 32 - stripVectors - 3

func (f neonFile) writeOutputStrip(emit func(*block)) {
	f.pass(patch, 1, func() {
		f.nextPoints()
		emit(f.transformLine((*block).transformOutput, func(b *block, row, offset int) vec {
			return b.read(lineRegisters[row], offset)
		}, storeToStack))
	})
	bias := func(offset int) string { return v(firstFinishRegister + offset/neonBytes) }
	lo, hi, spare := v(29), v(30), v(31)
	f.startAt(scratch2, "bias")
	f.read(slot{bias(0), scratch2, 0}, slot{bias(neonBytes), scratch2, neonBytes})
	f.broadcast(winogradField("lo"), lo)
	f.broadcast(winogradField("hi"), hi)
	f.op("MOVD %s, %s", winogradField("residual"), residualBase)
	f.startAt(residualLine, "residual", "offset")
	residuals := []string{residualLine, "R21", "R22", "R23"}
	f.pass(tile, patch, func() {
		f.spread(lineRegisters[:tile], imageLine, pixelStride)
		f.spread(residuals, residualLine, pixelStride)
		emit(f.transformLine((*block).transformOutput, loadFromStack, func(b *block, x vec, column, offset int) {
			b.effect(b.plus(x, pinned(bias(offset))), func(_ *file, sum string) {
				f.ifPresent(column, func() {
					f.unless("CBZ "+residualBase+",", func() {
						f.read(slot{spare, residuals[column], offset})
						f.word(fadd, sum, sum, spare)
					})
					f.bound(sum, lo, spare, false)
					f.bound(sum, hi, spare, true)
					f.write(slot{sum, lineRegisters[column], offset})
				})
			})
		}))
		f.nextRow()
		f.op("ADD %s, %s", rowStride, residualLine)
	})
}

func (f neonFile) writeWinogradFilter(mix bool) {
	taps := []string{"R7", "R8", "R9", "R10", "R11", "R12", "R13", "R14", "R15"}
	f.op("MOVD tapBytes+16(FP), %s", scratch)
	f.spread(taps, "src+8(FP)", scratch)
	f.op("MOVD pointBytes+24(FP), %s", scratch)
	f.spread(lineRegisters, "dst+0(FP)", scratch)
	f.op("MOVD n+32(FP), R0")
	var across vec
	if mix {
		across = reserved(1)
		f.broadcast("point+40(FP)", f.place(across))
	}
	f.withConstants(neon.registerCount-1, func(f neonFile, emit func(*block)) {
		top := f.here("vector")
		b := f.newBlock()
		b.transformFilter(across, number, func(i int) vec {
			return b.custom(func(_ *file, result string, _ []string) {
				f.op("FMOVQ.P %d(%s), %s", neonBytes, taps[i], scalar(result))
			})
		}, func(x vec, row int) {
			b.effect(x, func(_ *file, register string) {
				f.op("FMOVQ.P %s, %d(%s)", scalar(register), neonBytes, lineRegisters[row])
			})
		})
		emit(b)
		f.op("SUBS $%d, R0", neonLanes)
		f.op("BGT %s", top)
	})
}
