package main

import "math"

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

	firstInput, firstWeight = 16, 24
)

func windowField(name string) string { return field("windowArgs", name) }

func writeNeonWindowKernels(f *file) {
	for _, kind := range []windowKind{weighted, largest, summed} {
		f.function("neon"+string(kind), "(args *windowArgs)", 0, 8, func() { neonFile{f}.writeWindow(kind) })
	}
}

func (f neonFile) writeWindow(kind windowKind) {
	f.op("MOVD args+0(FP), %s", neonArgs)
	for _, pair := range [][2]string{
		{"in", groupIn}, {"out", groupOut}, {"inStep", inStep}, {"outStep", outStep}, {"pixels", pixelsLeft},
		{"taps", tapAt}, {"tapsEnd", tapsEnd},
	} {
		f.op("MOVD %s, %s", windowField(pair[0]), pair[1])
	}
	f.op("ADD %s, %s", tapAt, tapsEnd)
	done := f.newLabel("done")
	f.op("CMP $%d, %s", neonGroupPixels, pixelsLeft)
	f.unless("BLT", func() {
		// The last group steps back to be a full one, and writes some pixels again.
		group := f.here("group")
		f.writeChannels(kind, neonGroupPixels, 4, 2, 1)
		f.op("SUBS $%d, %s", neonGroupPixels, pixelsLeft)
		f.op("BEQ %s", done)
		f.op("MOVD $%d, %s", neonGroupPixels, scratch2)
		f.op("CMP %s, %s", scratch2, pixelsLeft)
		f.op("CSEL LT, %s, %s, %s", pixelsLeft, scratch2, scratch)
		f.op("CSEL LT, %s, %s, %s", scratch2, pixelsLeft, pixelsLeft)
		f.op("MADD %s, %s, %s, %s", scratch, groupIn, inStep, groupIn)
		f.op("MADD %s, %s, %s, %s", scratch, groupOut, outStep, groupOut)
		f.op("B %s", group)
	})
	pixel := f.here("pixel")
	f.writeChannels(kind, 1, 8, 4, 1)
	f.op("ADD %s, %s", inStep, groupIn)
	f.op("ADD %s, %s", outStep, groupOut)
	f.op("SUBS $1, %s", pixelsLeft)
	f.op("BNE %s", pixel)
	f.label(done)
}

// writeChannels covers all channels of some pixels, with as many vectors at a time as it can of those given.
func (f neonFile) writeChannels(kind windowKind, pixels int, widths ...int) {
	f.op("MOVD ZR, %s", channelAt)
	f.op("MOVD %s, %s", windowField("channels"), lanesLeft)
	for _, vectors := range widths {
		top := f.here("channels")
		f.op("CMP $%d, %s", vectors*neonLanes, lanesLeft)
		f.unless("BLT", func() {
			neonWindowTile{f, kind, pixels, vectors, ""}.writeTile()
			f.op("ADD $%d, %s", vectors*neonBytes, channelAt)
			f.op("SUB $%d, %s", vectors*neonLanes, lanesLeft)
			f.op("B %s", top)
		})
	}
	f.unless("CBZ "+lanesLeft+",", neonWindowTile{f, kind, pixels, 1, lanesLeft}.writeTile)
}

type neonWindowTile struct {
	neonFile
	kind            windowKind
	pixels, vectors int
	count           string // the register that counts the lanes, or nothing for all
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
	t.writeTap(sums)
	t.op("ADD $Tap__size, %s", tapAt)
	t.op("CMP %s, %s", tapsEnd, tapAt)
	t.op("BNE %s", tap)
	t.writeFinish(sums)
	lines := lineRegisters[:t.pixels]
	t.op("ADD %s, %s, %s", channelAt, groupOut, lines[0])
	t.spread(lines, lines[0], outStep)
	t.writeLanes(t.count, t.slots(0, lines...)...)
}

func (t neonWindowTile) writeTap(sums []string) {
	lines := lineRegisters[:t.pixels]
	t.op("MOVD Tap_In(%s), %s", tapAt, lines[0])
	t.op("ADD %s<<2, %s, %s", lines[0], channelIn, lines[0])
	t.spread(lines, lines[0], inStep)
	if t.kind == weighted {
		t.op("MOVD Tap_Weight(%s), %s", tapAt, scratch2)
		t.op("ADD %s<<2, %s, %s", scratch2, weightsNow, scratch2)
		t.readLanes(t.count, t.slots(firstWeight, scratch2)...)
	}
	together := min(t.pixels, (firstWeight-firstInput)/t.vectors)
	for pixel := 0; pixel < t.pixels; pixel += together {
		inputs := t.slots(firstInput, lines[pixel:pixel+together]...)
		t.readLanes(t.count, inputs...)
		for i, input := range inputs {
			switch sum, x, other := sums[pixel*t.vectors+i], input.vector, v(firstWeight+i%t.vectors); t.kind {
			case weighted:
				t.word(fmla, sum, x, other)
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
		t.broadcast(windowField("scale"), v(firstWeight))
		for _, sum := range sums {
			t.word(fmul, sum, sum, v(firstWeight))
		}
	}
}
