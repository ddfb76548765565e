package main

// The NEON thin kernels keep these places in registers, and also:
//
//	R5   the columns at hand in B     R6   B's stride             R7   the distance to what is prefetched
//	R12  the columns left             R13  the depth left
var (
	neonThinB      = []string{"R1", "R2", "R3", "R4"}
	neonThinA      = []string{"R8", "R9"}
	neonThinResult = []string{"R10", "R11"}
)

func writeNeonThinKernels(plain *file) {
	f := neonFile{plain}
	start := func(rows int) {
		f.op("MOVD args+0(FP), %s", neonArgs)
		for _, pair := range [][2]string{{"b", "R5"}, {"bStride", "R6"}, {"ahead", "R7"}, {"cols", "R12"}} {
			f.op("MOVD %s, %s", field("thinArgs", pair[0]), pair[1])
		}
		f.pointAtThinRows(neonThinResult[:rows], "out")
	}
	eachThinKernel(plain, func(rows int) { start(rows); f.writeDots(rows) }, func(rows int) { start(rows); f.writeAddWeightedRows(rows) })
}

func (f neonFile) pointAtThinRows(registers []string, name string) {
	f.op("MOVD %s, %s", field("thinArgs", name+"Stride"), scratch)
	f.spread(registers, field("thinArgs", name), scratch)
}

func (f neonFile) startThinDepth(rows, linesOfB int) {
	f.pointAtThinRows(neonThinA[:rows], "a")
	f.spread(neonThinB[:linesOfB], "R5", "R6")
	f.op("MOVD %s, R13", field("thinArgs", "depth"))
}

func (f neonFile) whileAtLeast(register string, n int, body func()) {
	f.op("CMP $%d, %s", n, register)
	f.unless("BLT", func() {
		top := f.here("loop")
		body()
		f.op("SUB $%d, %s", n, register)
		f.op("CMP $%d, %s", n, register)
		f.op("BGE %s", top)
	})
}

func (f neonFile) advanceAll(bytes int, registers []string) {
	for _, register := range registers {
		f.op("ADD $%d, %s", bytes, register)
	}
}

func (f neonFile) writeDots(rows int) {
	const firstOfB, firstOfA = 16, 16 + dotsAtOnce
	places := append(neonThinB[:dotsAtOnce:dotsAtOnce], neonThinA[:rows]...)
	multiply := func(offset int, count string) {
		var reads []slot
		for i, place := range places {
			reads = append(reads, slot{v(firstOfB + i), place, offset})
		}
		f.readLanes(count, reads...)
		for sum := range rows * dotsAtOnce {
			f.word(fmla, v(sum), v(firstOfA+sum/dotsAtOnce), v(firstOfB+sum%dotsAtOnce))
		}
	}
	f.whileAtLeast("R12", dotsAtOnce, func() {
		for sum := range rows * dotsAtOnce {
			f.word(zero, v(sum))
		}
		f.startThinDepth(rows, dotsAtOnce)
		for turn, vectors := range dotTurns(f.file) {
			f.whileAtLeast("R13", vectors*neonLanes, func() {
				for col := 0; turn == 0 && col < dotsAtOnce; col++ {
					f.op("ADD R7, %s, %s", neonThinB[col], scratch)
					f.op("PRFM (%s), PLDL1KEEP", scratch)
				}
				for i := range vectors {
					multiply(i*neonBytes, "")
				}
				f.advanceAll(vectors*neonBytes, places)
			})
		}
		f.unless("CBZ R13,", func() { multiply(0, "R13") })
		for row := range rows {
			first := row * dotsAtOnce
			for _, pair := range [][2]int{{0, 1}, {2, 3}, {0, 2}} {
				f.word(faddp, v(first+pair[0]), v(first+pair[0]), v(first+pair[1]))
			}
			f.write(slot{v(first), neonThinResult[row], 0})
		}
		f.op("ADD R6<<2, R5") // four columns on
		f.advanceAll(4*dotsAtOnce, neonThinResult[:rows])
	})
}

func (f neonFile) writeAddWeightedRows(rows int) {
	const widest, firstOfB, firstWeight = 8, 16, 24
	strip := func(vectors int, count string) {
		var sums, reads []slot
		for i := range rows * vectors {
			sums = append(sums, slot{v(i), neonThinResult[i/vectors], i % vectors * neonBytes})
		}
		for i := range vectors {
			reads = append(reads, slot{v(firstOfB + i), neonThinB[0], i * neonBytes})
		}
		f.readLanes(count, sums...)
		f.startThinDepth(rows, 1)
		next := f.here("row")
		f.op("ADD R7, %s, %s", neonThinB[0], scratch)
		for offset := 0; offset < vectors*neonBytes; offset += cacheLine {
			f.op("PRFM %d(%s), PLDL1KEEP", offset, scratch)
		}
		for row := range rows {
			f.op("VLD1R.P 4(%s), [%s.S4]", neonThinA[row], v(firstWeight+row))
		}
		f.readLanes(count, reads...)
		for i, sum := range sums {
			f.word(fmla, sum.vector, reads[i%vectors].vector, v(firstWeight+i/vectors))
		}
		f.op("ADD R6, %s", neonThinB[0])
		f.op("SUBS $1, R13")
		f.op("BNE %s", next)
		f.writeLanes(count, sums...)
	}
	for vectors := widest; vectors > 0; vectors /= 2 {
		f.whileAtLeast("R12", vectors*neonLanes, func() {
			strip(vectors, "")
			f.advanceAll(vectors*neonBytes, append([]string{"R5"}, neonThinResult[:rows]...))
		})
	}
	f.unless("CBZ R12,", func() { strip(1, "R12") })
}
