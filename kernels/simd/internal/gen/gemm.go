package main

import "fmt"

// The matrix kernels keep a tile of the result in registers while they walk the whole depth.
//
//	DI  the gemmArgs          R8-R13  the tile's rows of A      AX  the position in those rows
//	BX  the first panel of B  DX      the segment               CX  the steps left in the segment
//	SI  what to prefetch
//
// In a tile of one panel, R15 has the segments left and R14 half of SI's step. In a wider one, they have the panels'
// stride and three times that. What changes from tile to tile is on the stack.
const (
	rowTable     = "0(SP)"
	rowsLeft     = "8(SP)"
	resultRow    = "16(SP)"
	residualRow  = "24(SP)"
	segmentCount = "32(SP)"

	maxTileRows = 6 // there are no more registers to point at them
	depthUnroll = 4
)

var rowRegisters = []string{"R8", "R9", "R10", "R11", "R12", "R13"}

// An arithmetic is how a kernel adds a product to a sum.
type arithmetic int

const (
	multipliesFloats arithmetic = iota
	multipliesDoubles
	multipliesIntegers
	multipliesPairs  // of i16, and then adds
	accumulatesPairs // in one instruction of VNNI, which wraps and does not saturate
)

// width returns the bytes in an element.
func (how arithmetic) width() int {
	if how == multipliesDoubles {
		return 8
	}
	return 4
}

func writeGemmKernels(f *file, how arithmetic) {
	// Each vector of a tile's width takes a register for B and one for each row, and two more are for A.
	p := product{
		integers: how == multipliesIntegers, doubles: how == multipliesDoubles, pairs: how >= multipliesPairs,
		rows: maxTileRows, vectors: (f.target.registerCount - 2) / (maxTileRows + 1),
		unroll: depthUnroll, oneRowPanels: 4, termsPerCycle: 2 * f.target.lanes, frameBytes: 40,
	}
	start := func(t gemmTile) gemmTile {
		f.op("MOVQ args+0(FP), DI")
		for _, field := range [][2]string{{"rows", rowTable}, {"rowCount", rowsLeft}, {"c", resultRow}, {"residual", residualRow}} {
			f.op("MOVQ gemmArgs_%s(DI), AX", field[0])
			f.op("MOVQ AX, %s", field[1])
		}
		f.op("MOVQ gemmArgs_prefetch(DI), SI")
		if t.panels() == 1 {
			f.op("MOVQ gemmArgs_prefetchStep(DI), R14")
		} else {
			f.op("MOVQ gemmArgs_panelStride(DI), R15")
			f.op("LEAQ (R15)(R15*2), R14")
		}
		return t
	}
	f.writeProduct(p,
		func(vectors int) { start(gemmTile{file: f, vectors: vectors, how: how}).writeLoop() },
		func(vectors int) {
			start(gemmTile{file: f, rows: 1, vectors: vectors, how: how, isVector: true}).write()
		})
}

// writeLoop covers all rows. It splits the last 7 to 9 evenly, since under 4 rows cannot hide the FMA's latency.
func (t gemmTile) writeLoop() {
	f := t.file
	tiles := make([]string, maxTileRows+1)
	for rows := range tiles {
		tiles[rows] = f.newLabel(fmt.Sprintf("rows%d_", rows))
	}
	next := f.here("next")
	f.op("MOVQ %s, AX", rowsLeft)
	f.op("CMPQ AX, $10")
	f.op("JGE %s", tiles[6])
	for left, rows := range []int{0, 1, 2, 3, 4, 5, 6, 4, 4} {
		f.op("CMPQ AX, $%d", left)
		f.op("JEQ %s", tiles[rows])
	}
	for _, rows := range []int{5, 6, 4, 3, 2, 1} {
		f.label(tiles[rows])
		t.rows = rows
		t.write()
		f.op("ADDQ $%d, %s", 8*rows, rowTable)
		f.op("SUBQ $%d, %s", rows, rowsLeft)
		f.op("JMP %s", next)
	}
	f.label(tiles[0])
}

type gemmTile struct {
	*file
	rows, vectors int
	how           arithmetic
	isVector      bool // it is the only row, and has whole panels
}

func (t gemmTile) sum(row, vector int) string { return t.v(row*t.vectors + vector) }

// spare returns a register after the sums.
func (t gemmTile) spare(i int) string { return t.v(t.rows*t.vectors + i) }

func (t gemmTile) panels() int { return (t.vectors*t.target.lanes-1)/panelWidth + 1 }

func (t gemmTile) write() {
	t.op("MOVQ %s, AX", rowTable)
	t.op("MOVQ gemmArgs_a(DI), BX")
	for row, register := range rowRegisters[:t.rows] {
		t.op("MOVQ %d(AX), %s", 8*row, register)
		t.op("LEAQ (BX)(%s*%d), %s", register, t.how.width(), register)
	}
	t.op("MOVQ gemmArgs_b(DI), BX")
	if !t.isVector {
		t.prefetchRows(resultRow, "cStride")
		t.op("CMPQ %s, $0", residualRow)
		t.unless("JEQ", func() { t.prefetchRows(residualRow, "residualStride") })
	}
	for i := range t.rows * t.vectors {
		t.clear(t.v(i))
	}
	t.writeDepth()
	if t.isVector {
		t.writeEpilogue("")
		return
	}
	partial, done := t.newLabel("partial"), t.newLabel("stored")
	t.op("MOVQ gemmArgs_lastLanes(DI), CX")
	t.op("CMPQ CX, $%d", t.target.lanes)
	t.op("JNE %s", partial)
	t.writeEpilogue("")
	t.op("JMP %s", done)
	t.label(partial)
	t.writeEpilogue(t.firstLanes(t.top(1), "CX", "AX"))
	t.label(done)
}

func (t gemmTile) prefetchRows(first, stride string) {
	t.op("MOVQ %s, AX", first)
	t.op("MOVQ gemmArgs_%s(DI), CX", stride)
	for range t.rows {
		for panel := range t.panels() {
			t.op("PREFETCHT0 %d(AX)", min((panel+1)*panelBytes, t.vectors*t.vectorBytes())-4)
		}
		t.op("ADDQ CX, AX")
	}
}

func (t gemmTile) writeDepth() {
	t.op("MOVQ gemmArgs_segments(DI), DX")
	left := "R15"
	if t.panels() == 1 {
		t.op("MOVQ gemmArgs_segmentCount(DI), R15")
	} else {
		left = segmentCount
		t.op("MOVQ gemmArgs_segmentCount(DI), AX")
		t.op("MOVQ AX, %s", left)
	}
	segment := t.here("segment")
	t.op("MOVQ Segment_Offset(DX), AX")
	t.op("MOVQ Segment_Len(DX), CX")
	t.op("SUBQ $%d, CX", depthUnroll)
	t.unless("JLT", func() {
		if t.rows >= maxTileRows-2 || t.isVector {
			t.op("PCALIGN $32")
		}
		top := t.here("unrolled")
		if !t.isVector {
			t.prefetchNext()
		}
		t.writeSteps(depthUnroll)
		t.op("JGE %s", top)
	})
	t.op("ADDQ $%d, CX", depthUnroll)
	t.unless("JEQ", func() {
		top := t.here("single")
		t.writeSteps(1)
		t.op("JGT %s", top)
	})
	t.op("ADDQ $Segment__size, DX")
	t.op("DECQ %s", left)
	t.op("JNE %s", segment)
}

// prefetchNext asks for two lines of the next panel, or for one line of each of several.
func (t gemmTile) prefetchNext() {
	if t.panels() == 1 {
		t.op("PREFETCHT1 (SI)")
		t.op("PREFETCHT1 (SI)(R14*1)")
		t.op("LEAQ (SI)(R14*2), SI")
		return
	}
	for panel := range t.panels() {
		t.op("PREFETCHT1 (SI)")
		t.op("ADDQ gemmArgs_%s(DI), SI", map[bool]string{false: "prefetchStride", true: "prefetchStep"}[panel == t.panels()-1])
	}
}

func (t gemmTile) writeSteps(steps int) {
	for step := range steps {
		b := make([]string, t.vectors)
		for vector := range b {
			at := vector * t.vectorBytes()
			b[vector] = fmt.Sprint(step*panelBytes+at%panelBytes, strided("BX", at/panelBytes, [3]string{"R15", "R14"}))
			if t.rows > 1 {
				t.load(b[vector], t.spare(vector), "")
				b[vector] = t.spare(vector)
			}
		}
		for row := range t.rows {
			a := t.top(2 - row%2)
			if t.how == multipliesPairs || t.how == multipliesIntegers {
				a = t.top(2)
			}
			width := t.how.width()
			t.op("%s %d(%s)(AX*%d), %s", map[int]string{4: "VBROADCASTSS", 8: "VBROADCASTSD"}[width], width*step, rowRegisters[row], width, a)
			for vector := range b {
				t.multiplyAdd(b[vector], a, t.sum(row, vector))
			}
		}
	}
	t.op("ADDQ $%d, BX", steps*panelBytes)
	t.op("ADDQ $%d, AX", steps)
	t.op("SUBQ $%d, CX", steps)
}

func (t gemmTile) multiplyAdd(b, a, sum string) {
	switch t.how {
	case multipliesFloats:
		t.compute("VFMADD231PS", b, a, sum)
	case multipliesDoubles:
		t.compute("VFMADD231PD", b, a, sum)
	case multipliesIntegers, multipliesPairs:
		t.compute(map[bool]string{false: "VPMULLD", true: "VPMADDWD"}[t.how == multipliesPairs], b, a, t.top(1))
		t.compute("VPADDD", t.top(1), sum, sum)
	case accumulatesPairs:
		t.compute("VPDPWSSD", b, a, sum)
	}
}

// writeEpilogue finishes and stores the tile. The mask, if any, applies to the last vector of each row.
func (t gemmTile) writeEpilogue(mask string) {
	each := func(first, stride string, visit func(sum, address, mask string)) {
		t.op("MOVQ %s, AX", first)
		for row := range t.rows {
			for vector := range t.vectors - 1 {
				visit(t.sum(row, vector), fmt.Sprintf("%d(AX)", vector*t.vectorBytes()), "")
			}
			visit(t.sum(row, t.vectors-1), fmt.Sprintf("%d(AX)", (t.vectors-1)*t.vectorBytes()), mask)
			if stride != "" {
				t.op("ADDQ gemmArgs_%s(DI), AX", stride)
			}
		}
	}
	add := func(sum, address, mask string) {
		if mask != "" {
			t.load(address, t.spare(0), mask)
			address = t.spare(0)
		}
		t.op("%s %s, %s, %s", []string{"VADDPS", "VADDPD", "VPADDD", "VPADDD", "VPADDD"}[t.how], address, sum, sum)
	}
	t.op("CMPB gemmArgs_accumulate(DI), $0")
	t.unless("JEQ", func() { each(resultRow, "cStride", add) })
	if t.how != multipliesFloats {
		each(resultRow, "cStride", t.store)
		t.op("MOVQ AX, %s", resultRow)
		return
	}
	t.op("CMPQ gemmArgs_bias(DI), $0")
	t.unless("JEQ", func() {
		if t.isVector {
			each("gemmArgs_bias(DI)", "", add)
			return
		}
		t.op("MOVQ gemmArgs_bias(DI), AX")
		for vector := range t.vectors {
			t.load(fmt.Sprintf("%d(AX)", vector*t.vectorBytes()), t.spare(0), map[bool]string{true: mask}[vector == t.vectors-1])
			for row := range t.rows {
				add(t.sum(row, vector), t.spare(0), "")
			}
		}
	})
	t.op("CMPQ %s, $0", residualRow)
	t.unless("JEQ", func() {
		each(residualRow, "residualStride", add)
		t.op("MOVQ AX, %s", residualRow)
	})
	t.op("CMPB gemmArgs_clamp(DI), $0")
	t.unless("JEQ", func() {
		t.op("VBROADCASTSS gemmArgs_lo(DI), %s", t.spare(0))
		t.op("VBROADCASTSS gemmArgs_hi(DI), %s", t.spare(1))
		for i := range t.rows * t.vectors {
			t.clamp(t.v(i), t.spare(0), t.spare(1))
		}
	})
	each(resultRow, "cStride", t.store)
	t.op("MOVQ AX, %s", resultRow)
}
