package main

import "fmt"

// A whole tile is 6 rows of 4 vectors. With 6 registers that each hold 4 steps in depth of a row of A, and 2 through
// which B passes, that is all 32. lineRegisters walk the rows of A, and afterwards point at those of the result.
const (
	neonTileRows     = 6
	neonPanelVectors = panelWidth / neonLanes

	segmentAt, segmentsLeft  = "R8", "R9"
	stepsLeft, rowPosition   = "R10", "R11" // in the segment; in the rows of A, where the segment ends
	prefetchAt, prefetchStep = "R12", "R13"
	nextRows, rowsToGo       = "R14", "R15"
	nextResult, nextResidual = "R19", "R20"
	lastLanes                = "R21"
)

var panelRegisters = []string{"R7", "R22", "R23", "R24"}

func gemmField(name string) string { return field("gemmArgs", name) }

func writeNeonGemmKernels(plain *file) {
	f := neonFile{plain}
	start := func() {
		f.op("MOVD args+0(FP), %s", neonArgs)
		for _, pair := range [][2]string{
			{"rows", nextRows}, {"rowCount", rowsToGo}, {"c", nextResult}, {"residual", nextResidual},
			{"prefetch", prefetchAt}, {"prefetchStep", prefetchStep}, {"lastLanes", lastLanes},
		} {
			f.op("MOVD %s, %s", gemmField(pair[0]), pair[1])
		}
	}
	for _, pairs := range []bool{false, true} {
		p := product{
			pairs: pairs, rows: neonTileRows, vectors: neonPanelVectors, unroll: neonLanes, oneRowPanels: len(panelRegisters),
			termsPerCycle: 4 * neonLanes,
		}
		f.writeProduct(p,
			func(vectors int) { start(); f.writeTileLoop(vectors, pairs) },
			func(vectors int) { start(); neonTile{f, 1, vectors, pairs}.writeTile() })
	}
}

// writeTileLoop covers all rows. It splits the last 7 to 9 evenly, since few rows cannot hide the FMLA's latency.
func (f neonFile) writeTileLoop(vectors int, pairs bool) {
	tiles := make([]string, neonTileRows+1)
	for rows := range tiles {
		tiles[rows] = f.newLabel(fmt.Sprintf("rows%d_", rows))
	}
	next := f.here("next")
	f.op("CMP $10, %s", rowsToGo)
	f.op("BGE %s", tiles[6])
	for left, rows := range []int{0, 1, 2, 3, 4, 5, 6, 4, 4} {
		f.op("CMP $%d, %s", left, rowsToGo)
		f.op("BEQ %s", tiles[rows])
	}
	for _, rows := range []int{5, 6, 4, 3, 2, 1} {
		f.label(tiles[rows])
		neonTile{f, rows, vectors, pairs}.writeTile()
		f.op("SUB $%d, %s", rows, rowsToGo)
		f.op("B %s", next)
	}
	f.label(tiles[0])
}

// A neonTile has its sums in the last registers, row by row.
type neonTile struct {
	neonFile
	rows, vectors int
	pairs         bool // each lane holds two i16, and the sums are i32
}

// spares counts the registers below the sums. There are at least 8, and the first hold the rows of A.
func (t neonTile) spares() int { return neon.registerCount - t.rows*t.vectors }

func (t neonTile) sum(row, vector int) string { return v(t.spares() + row*t.vectors + vector) }

func (t neonTile) lines() []string { return lineRegisters[:t.rows] }

func (t neonTile) panels() []string { return panelRegisters[:(t.vectors-1)/neonPanelVectors+1] }

func (t neonTile) isVector() bool { return t.vectors > neonPanelVectors }

func (t neonTile) writeTile() {
	if !t.isVector() {
		t.prefetchRows(nextResult, "cStride", "PSTL1KEEP")
	}
	if !t.isVector() && !t.pairs {
		t.unless("CBZ "+nextResidual+",", func() { t.prefetchRows(nextResidual, "residualStride", "PLDL1KEEP") })
	}
	t.op("MOVD %s, %s", gemmField("a"), scratch)
	for _, line := range t.lines() {
		t.op("MOVD.P 8(%s), %s", nextRows, line)
		t.op("ADD %s<<2, %s, %s", line, scratch, line)
	}
	if t.isVector() {
		t.op("MOVD %s, %s", gemmField("panelStride"), scratch)
	}
	t.spread(t.panels(), gemmField("b"), scratch)
	for i := range t.rows * t.vectors {
		t.word(zero, v(t.spares()+i))
	}
	t.writeDepth()
	t.writeEpilogue()
}

func (t neonTile) prefetchRows(first, stride, kind string) {
	t.op("MOVD %s, %s", gemmField(stride), scratch2)
	t.op("ADD $%d, %s, %s", t.vectors*neonBytes-4, first, scratch)
	for row := range t.rows {
		if row > 0 {
			t.op("ADD %s, %s", scratch2, scratch)
		}
		t.op("PRFM (%s), %s", scratch, kind)
	}
}

func (t neonTile) writeDepth() {
	t.op("MOVD %s, %s", gemmField("segments"), segmentAt)
	t.op("MOVD %s, %s", gemmField("segmentCount"), segmentsLeft)
	t.op("MOVD ZR, %s", rowPosition)
	segment := t.here("segment")
	t.op("MOVD Segment_Offset(%s), %s", segmentAt, scratch)
	t.op("MOVD Segment_Len(%s), %s", segmentAt, stepsLeft)
	t.op("SUB %s, %s, %s", rowPosition, scratch, scratch2)
	t.op("ADD %s, %s, %s", stepsLeft, scratch, rowPosition)
	for _, line := range t.lines() {
		t.op("ADD %s<<2, %s", scratch2, line)
	}
	t.op("SUBS $%d, %s", neonLanes, stepsLeft)
	t.unless("BLT", func() {
		top := t.here("unrolled")
		for i := 0; i < 2 && !t.isVector(); i++ {
			t.op("PRFM (%s), PLDL2KEEP", prefetchAt)
			t.op("ADD %s, %s", prefetchStep, prefetchAt)
		}
		t.writeSteps("FMOVQ", neonLanes)
		t.op("BGE %s", top)
	})
	t.op("ADDS $%d, %s", neonLanes, stepsLeft)
	t.unless("BEQ", func() {
		top := t.here("single")
		t.writeSteps("FMOVS", 1)
		t.op("BGT %s", top)
	})
	t.op("ADD $Segment__size, %s", segmentAt)
	t.op("SUBS $1, %s", segmentsLeft)
	t.op("BNE %s", segment)
}

func (t neonTile) writeSteps(load string, steps int) {
	for row, line := range t.lines() {
		t.op("%s.P %d(%s), %s", load, 4*steps, line, scalar(v(row)))
	}
	if ring := min(8, t.spares()-t.rows); t.pairs {
		t.multiplyPairs(steps, ring/2)
	} else {
		t.multiplyFloats(steps, ring)
	}
	t.op("SUBS $%d, %s", steps, stepsLeft)
}

// multiplyFloats passes B through a ring of registers, and loads each vector as soon as one is free.
func (t neonTile) multiplyFloats(steps, ring int) {
	b := make([]slot, steps*t.vectors)
	for i := range b {
		step, vector := i/t.vectors, i%t.vectors
		offset := step*panelBytes + vector%neonPanelVectors*neonBytes
		b[i] = slot{v(t.rows + i%ring), panelRegisters[vector/neonPanelVectors], offset}
	}
	t.read(b[:min(ring, len(b))]...)
	for i, weights := range b {
		for row := range t.rows {
			t.word(fmlaByLane(i/t.vectors), t.sum(row, i%t.vectors), weights.vector, v(row))
		}
		if i+ring < len(b) {
			t.read(b[i+ring])
		}
	}
	for _, panel := range t.panels() {
		t.op("ADD $%d, %s", steps*panelBytes, panel)
	}
}

// multiplyPairs takes 8 columns of B at a time, which the load parts into the first and the second of each pair.
func (t neonTile) multiplyPairs(steps, ring int) {
	loads := 0
	for step := range steps {
		for first := 0; first < t.vectors; first += 2 {
			b, panel := t.rows+loads%ring*2, panelRegisters[first/neonPanelVectors]
			t.op("VLD2.P %d(%s), [%s.H8, %s.H8]", 2*neonBytes, panel, v(b), v(b+1))
			loads++
			for member := range 2 {
				for vector := first; vector < min(first+2, t.vectors); vector++ {
					for row := range t.rows {
						t.word(smlalByLane(vector > first, 2*step+member), t.sum(row, vector), v(b+member), v(row))
					}
				}
			}
		}
		if t.vectors <= 2 {
			t.op("ADD $%d, %s", panelBytes-2*neonBytes, panelRegisters[0])
		}
	}
}

// lanesOf returns the register that counts the lanes of a column of vectors, or nothing if it always has all.
func (t neonTile) lanesOf(vector int) string {
	if vector < t.vectors-1 || t.isVector() {
		return ""
	}
	return lastLanes
}

// pointAtRows points the lines at the tile's rows of a matrix, and leaves its stride in scratch2.
func (t neonTile) pointAtRows(first, stride string) {
	t.op("MOVD %s, %s", gemmField(stride), scratch2)
	t.spread(t.lines(), first, scratch2)
}

// addRows adds the rows at the given addresses to the sums, or one row to all of them.
func (t neonTile) addRows(lines []string) {
	add := map[bool]encoding{false: fadd, true: iadd}[t.pairs]
	for vector := range t.vectors {
		column := make([]slot, len(lines))
		for row, line := range lines {
			column[row] = slot{v(row), line, vector * neonBytes}
		}
		t.readLanes(t.lanesOf(vector), column...)
		for row := range t.rows {
			t.word(add, t.sum(row, vector), t.sum(row, vector), column[row%len(lines)].vector)
		}
	}
}

// ifSet writes code that runs if a field of the arguments is not zero, with its value in the first line.
func (t neonTile) ifSet(load, name string, body func()) {
	t.op("%s %s, %s", load, gemmField(name), lineRegisters[0])
	t.unless("CBZ "+lineRegisters[0]+",", body)
}

func (t neonTile) writeEpilogue() {
	t.ifSet("MOVBU", "accumulate", func() {
		t.pointAtRows(nextResult, "cStride")
		t.addRows(t.lines())
	})
	if !t.pairs {
		t.writeFinish()
	}
	slots := map[string][]slot{} // by lanesOf
	for row, line := range t.lines() {
		for vector := range t.vectors {
			count := t.lanesOf(vector)
			slots[count] = append(slots[count], slot{t.sum(row, vector), line, vector * neonBytes})
		}
	}
	t.pointAtRows(nextResult, "cStride")
	t.op("ADD %s, %s, %s", scratch2, lineRegisters[t.rows-1], nextResult)
	t.write(slots[""]...)
	if !t.isVector() {
		t.writeLanes(lastLanes, slots[lastLanes]...)
	}
}

func (t neonTile) writeFinish() {
	t.ifSet("MOVD", "bias", func() { t.addRows(lineRegisters[:1]) })
	t.unless("CBZ "+nextResidual+",", func() {
		t.pointAtRows(nextResidual, "residualStride")
		t.op("ADD %s, %s, %s", scratch2, lineRegisters[t.rows-1], nextResidual)
		t.addRows(t.lines())
	})
	sums := make([]string, t.rows*t.vectors)
	for i := range sums {
		sums[i] = v(t.spares() + i)
	}
	t.ifSet("MOVBU", "clamp", func() { t.clampAll("gemmArgs", sums, v(0), v(1)) })
}
