package main

import (
	"fmt"
	"math"
)

// The window kernels combine the taps of a line of pixels, each channel by itself. Up to 16 registers hold sums, the
// next 8 input and the last 8 weights. lineRegisters point at a group's pixels.
const (
	neonGroupPixels = 4

	groupIn, groupOut     = "R7", "R8" // the group's first pixel
	inStep, outStep       = "R9", "R10"
	pixelsLeft            = "R11"
	channelAt, lanesLeft  = "R12", "R13" // bytes done, and channels to do
	tapAt, tapsEnd        = "R14", "R15"
	channelIn, weightsNow = "R19", "R20" // the input and the weights at the channel
	tapStep               = "R21"        // between the taps of a row

	firstInput, firstWeight = 16, 24
)

func windowField(name string) string { return field("windowArgs", name) }

func writeNeonWindowKernels(plain *file) {
	f := neonFile{plain}
	for _, kind := range []windowKind{weighted, largest, summed, largestBytes} {
		f.function("neon"+string(kind), "(args *windowArgs)", 0, 8, func() { f.writeWindow(kind) })
	}
	// The sliding kernels take a whole row of evenly spaced taps at a time, and load each input of a group once.
	// They need at least a group of pixels, and whole pairs of vectors.
	for _, taps := range []int{3, 5, 7} {
		for _, stride := range []int{1, 2} {
			f.function(fmt.Sprintf("neonSliding%dBy%d", taps, stride), "(args *windowArgs)", 0, 8, func() {
				f.loadWindowArgs()
				f.op("ASR $%d, %s, %s", stride-1, inStep, tapStep)
				widths := []int{2}
				if taps == 3 { // only so few leave room for the weights of 4 vectors
					widths = []int{4, 2}
				}
				done := f.newLabel("done")
				t := neonWindowTile{neonFile: f, kind: weighted, pixels: neonGroupPixels, taps: taps, stride: stride}
				f.writeGroups(done, func() { t.cover(widths...) })
				f.label(done)
			})
		}
	}
}

func (f neonFile) loadWindowArgs() {
	f.op("MOVD args+0(FP), %s", neonArgs)
	for _, pair := range [][2]string{
		{"in", groupIn}, {"out", groupOut}, {"inStep", inStep}, {"outStep", outStep}, {"pixels", pixelsLeft},
		{"taps", tapAt}, {"tapsEnd", tapsEnd},
	} {
		f.op("MOVD %s, %s", windowField(pair[0]), pair[1])
	}
	f.op("ADD %s, %s", tapAt, tapsEnd)
}

func (f neonFile) writeWindow(kind windowKind) {
	allChannels := func(pixels int, widths ...int) {
		t := neonWindowTile{neonFile: f, kind: kind, pixels: pixels, taps: 1}
		t.cover(widths...)
		t.vectors, t.count = 1, lanesLeft
		f.unless("CBZ "+lanesLeft+",", t.writeTile)
	}
	f.loadWindowArgs()
	done := f.newLabel("done")
	f.op("CMP $%d, %s", neonGroupPixels, pixelsLeft)
	f.unless("BLT", func() { f.writeGroups(done, func() { allChannels(neonGroupPixels, 4, 2, 1) }) })
	pixel := f.here("pixel")
	allChannels(1, 8, 4, 1)
	f.op("ADD %s, %s", inStep, groupIn)
	f.op("ADD %s, %s", outStep, groupOut)
	f.op("SUBS $1, %s", pixelsLeft)
	f.op("BNE %s", pixel)
	f.label(done)
}

// writeGroups runs body for each group of pixels. The last steps back to be a full one, and writes some pixels again.
func (f neonFile) writeGroups(done string, body func()) {
	group := f.here("group")
	body()
	f.op("SUBS $%d, %s", neonGroupPixels, pixelsLeft)
	f.op("BEQ %s", done)
	f.op("MOVD $%d, %s", neonGroupPixels, scratch2)
	f.op("CMP %s, %s", scratch2, pixelsLeft)
	f.op("CSEL LT, %s, %s, %s", pixelsLeft, scratch2, scratch)
	f.op("CSEL LT, %s, %s, %s", scratch2, pixelsLeft, pixelsLeft)
	f.op("MADD %s, %s, %s, %s", scratch, groupIn, inStep, groupIn)
	f.op("MADD %s, %s, %s, %s", scratch, groupOut, outStep, groupOut)
	f.op("B %s", group)
}

type neonWindowTile struct {
	neonFile
	kind            windowKind
	pixels, vectors int
	count           string // the register that counts the lanes, or nothing for all
	taps, stride    int    // the taps taken at a time, and for a row of them the steps from pixel to pixel
}

// cover does the channels with as many vectors at a time as it can of those given, and leaves the rest in lanesLeft.
func (t neonWindowTile) cover(widths ...int) {
	t.op("MOVD ZR, %s", channelAt)
	t.op("MOVD %s, %s", windowField("channels"), lanesLeft)
	for _, t.vectors = range widths {
		top := t.here("channels")
		t.op("CMP $%d, %s", t.vectors*neonLanes, lanesLeft)
		t.unless("BLT", func() {
			t.writeTile()
			t.op("ADD $%d, %s", t.vectors*neonBytes, channelAt)
			t.op("SUB $%d, %s", t.vectors*neonLanes, lanesLeft)
			t.op("B %s", top)
		})
	}
}

// slots returns registers, from the given one on, for the tile's channels at each of some addresses.
func (t neonWindowTile) slots(first int, bases ...string) []slot {
	var slots []slot
	for _, base := range bases {
		for vector := range t.vectors {
			slots = append(slots, slot{v(first + len(slots)), base, vector * neonBytes})
		}
	}
	return slots
}

func (t neonWindowTile) writeTile() {
	sums := make([]string, t.pixels*t.vectors)
	if t.kind == largest {
		t.op("MOVW $%#x, %s", math.Float32bits(-infinity), scratch)
	}
	for i := range sums {
		switch sums[i] = v(i); {
		case t.kind != largest:
			t.word(zero, sums[i])
		case i == 0:
			t.op("VDUP %s, %s.S4", scratch, sums[i])
		default:
			neon.assign(t.file, sums[i], pinned(sums[0]))
		}
	}
	t.op("ADD %s, %s, %s", channelAt, groupIn, channelIn)
	if t.kind == weighted {
		t.op("MOVD %s, %s", windowField("weights"), weightsNow)
		t.op("ADD %s, %s", channelAt, weightsNow)
	}
	t.op("MOVD %s, %s", windowField("taps"), tapAt)
	tap := t.here("tap")
	t.op("MOVD Tap_In(%s), %s", tapAt, lineRegisters[0])
	t.op("ADD %[1]s<<2, %[2]s, %[1]s", lineRegisters[0], channelIn)
	if t.taps > 1 {
		t.writeRow(sums)
	} else {
		t.writeTap(sums)
	}
	t.op("ADD $(%d*Tap__size), %s", t.taps, tapAt)
	t.op("CMP %s, %s", tapsEnd, tapAt)
	t.op("BNE %s", tap)
	t.writeFinish(sums)
	lines := lineRegisters[:t.pixels]
	t.op("ADD %s, %s, %s", channelAt, groupOut, lines[0])
	t.spread(lines, lines[0], outStep)
	t.writeLanes(t.count, t.slots(0, lines...)...)
}

// readWeights loads those of a tap, counted from tapAt, into the registers from first on.
func (t neonWindowTile) readWeights(tap, first int) {
	t.op("MOVD (%d*Tap__size+Tap_Weight)(%s), %s", tap, tapAt, scratch2)
	t.op("ADD %s<<2, %s, %s", scratch2, weightsNow, scratch2)
	t.readLanes(t.count, t.slots(first, scratch2)...)
}

// writeRow has the weights right above the sums, and one input above those.
func (t neonWindowTile) writeRow(sums []string) {
	weights := func(tap int) int { return len(sums) + tap*t.vectors }
	for tap := range t.taps {
		t.readWeights(tap, weights(tap))
	}
	inputs := t.slots(weights(t.taps), lineRegisters[0])
	for i := range (t.pixels-1)*t.stride + t.taps {
		if i > 0 {
			t.op("ADD %s, %s", tapStep, lineRegisters[0])
		}
		t.read(inputs...)
		for pixel := range t.pixels {
			for vector, input := range inputs {
				if tap := i - pixel*t.stride; tap >= 0 && tap < t.taps {
					t.word(fmla, sums[pixel*t.vectors+vector], input.vector, v(weights(tap)+vector))
				}
			}
		}
	}
}

func (t neonWindowTile) writeTap(sums []string) {
	lines := lineRegisters[:t.pixels]
	t.spread(lines, lines[0], inStep)
	if t.kind == weighted {
		t.readWeights(0, firstWeight)
	}
	together := min(t.pixels, (firstWeight-firstInput)/t.vectors)
	for pixel := 0; pixel < t.pixels; pixel += together {
		inputs := t.slots(firstInput, lines[pixel:pixel+together]...)
		t.readLanes(t.count, inputs...)
		for i, input := range inputs {
			switch sum, x, other := sums[pixel*t.vectors+i], input.vector, v(firstWeight+i%t.vectors); t.kind {
			case weighted:
				t.word(fmla, sum, x, other)
			case largestBytes:
				t.word(neonInstructions[opLargerUnsignedBytes], sum, sum, x)
			case largest: // of two zeros the first stays
				t.word(fcmeq, other, sum, x)
				t.word(fmax, x, sum, x)
				t.word(bif, sum, x, other)
			default:
				t.word(fadd, sum, sum, x)
			}
		}
	}
}

func (t neonWindowTile) writeFinish(sums []string) {
	switch t.kind {
	case weighted:
		t.op("MOVD %s, %s", windowField("bias"), scratch2)
		t.op("ADD %s, %s", channelAt, scratch2)
		t.readLanes(t.count, t.slots(firstWeight, scratch2)...)
		for i, sum := range sums {
			t.word(fadd, sum, sum, v(firstWeight+i%t.vectors))
		}
		t.clampAll("windowArgs", sums, v(firstInput), v(firstInput+1))
	case summed:
		t.broadcast(windowField("divisor"), v(firstWeight))
		for _, sum := range sums {
			t.word(fdiv, sum, sum, v(firstWeight))
		}
	}
}
