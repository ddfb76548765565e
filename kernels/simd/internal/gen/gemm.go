package main

import "fmt"

// The matrix kernels keep a tile of the result in registers while they walk the whole depth.
//
//	DI  the gemmArgs       R8-R13  the tile's rows of A      AX  the position in those rows
//	BX  the panel of B     DX, R15 the segment and their end CX  the steps left in the segment
//	SI  what to prefetch   R14     half of SI's step
//
// What changes from tile to tile is on the stack.
const (
	rowTable    = "0(SP)"
	rowsLeft    = "8(SP)"
	resultRow   = "16(SP)"
	residualRow = "24(SP)"

	maxTileRows = 6
	panelBytes  = 2 * vectorBytes // of one step in depth
	depthUnroll = 4
	// A vector kernel streams this many panels at once, to have enough sums in flight.
	vectorPanels = 4
)

var rowRegisters = []string{"R8", "R9", "R10", "R11", "R12", "R13"}

func writeGemmKernels(f *file) {
	function := func(name string, body func()) {
		f.function(name, "(args *gemmArgs)", 32, 8, func() {
			f.op("MOVQ args+0(FP), DI")
			for _, field := range [][2]string{{"rows", rowTable}, {"rowCount", rowsLeft}, {"c", resultRow}, {"residual", residualRow}} {
				f.op("MOVQ gemmArgs_%s(DI), AX", field[0])
				f.op("MOVQ AX, %s", field[1])
			}
			f.op("MOVQ gemmArgs_prefetch(DI), SI")
			f.op("MOVQ gemmArgs_prefetchStep(DI), R14")
			body()
		})
	}
	for _, pairs := range []bool{false, true} {
		prefix := map[bool]string{false: "avx2", true: "avx2Pair"}[pairs]
		function(prefix+"Gemm16", func() { writeTileLoop(f, 2, pairs) })
		function(prefix+"Gemm8", func() { writeTileLoop(f, 1, pairs) })
		function(prefix+"Gemv64", func() { gemmTile{f, 1, 2 * vectorPanels, pairs}.write() })
	}
}

// writeTileLoop covers all rows. It splits the last 7 to 9 evenly, since under 4 rows cannot hide the FMA's latency.
func writeTileLoop(f *file, vectors int, pairs bool) {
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
		gemmTile{f, rows, vectors, pairs}.write()
		f.op("ADDQ $%d, %s", 8*rows, rowTable)
		f.op("SUBQ $%d, %s", rows, rowsLeft)
		f.op("JMP %s", next)
	}
	f.label(tiles[0])
}

type gemmTile struct {
	*file
	rows, vectors int
	pairs         bool // each lane holds two i16, and the sums are i32
}

func (t gemmTile) sum(row, vector int) string { return y(row*t.vectors + vector) }

func (t gemmTile) isVector() bool { return t.vectors > 2 }

func (t gemmTile) write() {
	t.op("MOVQ %s, AX", rowTable)
	t.op("MOVQ gemmArgs_a(DI), BX")
	for row, register := range rowRegisters[:t.rows] {
		t.op("MOVQ %d(AX), %s", 8*row, register)
		t.op("LEAQ (BX)(%s*4), %s", register, register)
	}
	t.op("MOVQ gemmArgs_b(DI), BX")
	if t.isVector() {
		t.op("MOVQ gemmArgs_panelStride(DI), R9")
		t.op("LEAQ (R9)(R9*2), R10")
	} else {
		t.prefetchRows(resultRow, "cStride")
		t.op("CMPQ %s, $0", residualRow)
		t.unless("JEQ", func() { t.prefetchRows(residualRow, "residualStride") })
	}
	for i := range t.rows * t.vectors {
		t.op("VXORPS X%d, X%d, X%d", i, i, i)
	}
	t.writeDepth()
	if t.isVector() {
		t.writeEpilogue("")
		return
	}
	partial, done := t.newLabel("partial"), t.newLabel("stored")
	t.op("MOVQ gemmArgs_lastLanes(DI), CX")
	t.op("CMPQ CX, $%d", lanes)
	t.op("JNE %s", partial)
	t.writeEpilogue("")
	t.op("JMP %s", done)
	t.label(partial)
	t.mask("Y15", "CX", "AX")
	t.writeEpilogue("Y15")
	t.label(done)
}

func (t gemmTile) prefetchRows(first, stride string) {
	t.op("MOVQ %s, AX", first)
	t.op("MOVQ gemmArgs_%s(DI), CX", stride)
	for range t.rows {
		t.op("PREFETCHT0 %d(AX)", t.vectors*vectorBytes-4)
		t.op("ADDQ CX, AX")
	}
}

func (t gemmTile) writeDepth() {
	t.op("MOVQ gemmArgs_segments(DI), DX")
	t.op("MOVQ gemmArgs_segmentCount(DI), R15")
	segment := t.here("segment")
	t.op("MOVQ Segment_Offset(DX), AX")
	t.op("MOVQ Segment_Len(DX), CX")
	t.op("SUBQ $%d, CX", depthUnroll)
	t.unless("JLT", func() {
		if t.rows >= maxTileRows-2 || t.isVector() {
			t.op("PCALIGN $32")
		}
		top := t.here("unrolled")
		if !t.isVector() {
			t.op("PREFETCHT1 (SI)")
			t.op("PREFETCHT1 (SI)(R14*1)")
			t.op("LEAQ (SI)(R14*2), SI")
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
	t.op("DECQ R15")
	t.op("JNE %s", segment)
}

func (t gemmTile) writeSteps(steps int) {
	panels := []string{"(BX)", "(BX)(R9*1)", "(BX)(R9*2)", "(BX)(R10*1)"}
	for step := range steps {
		b := func(vector int) string { return fmt.Sprint(step*panelBytes+vector%2*vectorBytes, panels[vector/2]) }
		for vector := range t.vectors {
			if t.rows > 1 {
				t.op("VMOVUPS %s, %s", b(vector), y(12+vector))
			}
		}
		for row := range t.rows {
			a := y(14 + row%2)
			if t.pairs {
				a = "Y14"
			}
			t.op("VBROADCASTSS %d(%s)(AX*4), %s", 4*step, rowRegisters[row], a)
			for vector := range t.vectors {
				operand := b(vector)
				if t.rows > 1 {
					operand = y(12 + vector)
				}
				t.multiplyAdd(operand, a, t.sum(row, vector))
			}
		}
	}
	t.op("ADDQ $%d, BX", steps*panelBytes)
	t.op("ADDQ $%d, AX", steps)
	t.op("SUBQ $%d, CX", steps)
}

func (t gemmTile) multiplyAdd(b, a, sum string) {
	if t.pairs {
		t.op("VPMADDWD %s, %s, Y15", b, a)
		t.op("VPADDD Y15, %s, %s", sum, sum)
	} else {
		t.op("VFMADD231PS %s, %s, %s", b, a, sum)
	}
}

// writeEpilogue finishes and stores the tile. The mask, if any, applies to the last vector of each row.
func (t gemmTile) writeEpilogue(mask string) {
	each := func(first, stride string, visit func(sum, address, mask string)) {
		t.op("MOVQ %s, AX", first)
		for row := range t.rows {
			for vector := range t.vectors - 1 {
				visit(t.sum(row, vector), fmt.Sprintf("%d(AX)", vector*vectorBytes), "")
			}
			visit(t.sum(row, t.vectors-1), fmt.Sprintf("%d(AX)", (t.vectors-1)*vectorBytes), mask)
			if stride != "" {
				t.op("ADDQ gemmArgs_%s(DI), AX", stride)
			}
		}
	}
	add := func(sum, address, mask string) {
		if mask != "" {
			t.load(address, "Y12", mask)
			address = "Y12"
		}
		t.op("%s %s, %s, %s", map[bool]string{false: "VADDPS", true: "VPADDD"}[t.pairs], address, sum, sum)
	}
	t.op("CMPB gemmArgs_accumulate(DI), $0")
	t.unless("JEQ", func() { each(resultRow, "cStride", add) })
	if t.pairs {
		each(resultRow, "cStride", t.store)
		t.op("MOVQ AX, %s", resultRow)
		return
	}
	t.op("CMPQ gemmArgs_bias(DI), $0")
	t.unless("JEQ", func() {
		if t.isVector() {
			each("gemmArgs_bias(DI)", "", add)
			return
		}
		t.op("MOVQ gemmArgs_bias(DI), AX")
		for vector := range t.vectors {
			t.load(fmt.Sprintf("%d(AX)", vector*vectorBytes), "Y12", map[bool]string{true: mask}[vector == t.vectors-1])
			for row := range t.rows {
				add(t.sum(row, vector), "Y12", "")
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
		t.op("VBROADCASTSS gemmArgs_lo(DI), Y12")
		t.op("VBROADCASTSS gemmArgs_hi(DI), Y13")
		for i := range t.rows * t.vectors {
			t.clamp(y(i), "Y12", "Y13")
		}
	})
	each(resultRow, "cStride", t.store)
	t.op("MOVQ AX, %s", resultRow)
}
