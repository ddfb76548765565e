package main

import (
	"fmt"
	"slices"
)

// The thin kernels multiply one or two rows of A by a B that is not packed. Where B's columns are contiguous they take
// dot products with four at a time. Where its rows are, they add them, weighted, to a strip of the result.

const (
	thinRows   = 2
	dotsAtOnce = 4
)

func eachThinKernel(f *file, dots, addWeightedRows func(rows int)) {
	for rows := 1; rows <= thinRows; rows++ {
		f.function(f.functionName(fmt.Sprint("dots", rows)), "(args *thinArgs)", 0, 8, func() { dots(rows) })
		f.function(f.functionName(fmt.Sprint("add_weighted_rows", rows)), "(args *thinArgs)", 0, 8, func() { addWeightedRows(rows) })
	}
}

// dotTurns returns the vectors in a turn of each loop along the depth. The first takes a cache line, and prefetches.
func dotTurns(f *file) []int { return slices.Compact([]int{cacheLine / f.vectorBytes(), 1}) }

// writeThinKernels uses these registers:
//
//	DI  the thinArgs       SI, DX   the columns at hand, in B and in the result     BX  the columns left
//	AX  the place in A     CX, R10  the place in B, and the one to prefetch         R13 the depth left
//	R8  B's stride         R9       three times that                                R11, R12  the strides of A and the result
func writeThinKernels(f *file) {
	start := func() {
		f.op("MOVQ args+0(FP), DI")
		for _, field := range [][2]string{{"b", "SI"}, {"out", "DX"}, {"cols", "BX"}, {"bStride", "R8"}, {"aStride", "R11"}, {"outStride", "R12"}} {
			f.op("MOVQ thinArgs_%s(DI), %s", field[0], field[1])
		}
	}
	eachThinKernel(f, func(rows int) { start(); writeDots(f, rows) }, func(rows int) { start(); writeAddWeightedRows(f, rows) })
}

func thinRowOfA(row int) string { return strided("AX", row, [3]string{"R11"}) }

func thinRowOfResult(row int) string { return strided("DX", row, [3]string{"R12"}) }

func startThinDepth(f *file) {
	f.op("MOVQ thinArgs_a(DI), AX")
	f.op("MOVQ thinArgs_depth(DI), R13")
	f.op("MOVQ SI, CX")
	f.op("MOVQ thinArgs_ahead(DI), R10")
	f.op("ADDQ SI, R10")
}

// whileAtLeast repeats body, and takes n from the register each time, for as long as that leaves it at 0 or more.
func (f *file) whileAtLeast(register string, n int, body func()) {
	f.op("CMPQ %s, $%d", register, n)
	f.unless("JLT", func() {
		top := f.here("loop")
		body()
		f.op("SUBQ $%d, %s", n, register)
		f.op("CMPQ %s, $%d", register, n)
		f.op("JGE %s", top)
	})
}

func writeDots(f *file, rows int) {
	const firstOfA, ofB = 8, 10
	strides := [3]string{"R8", "R9"}
	multiply := func(offset int, mask string) {
		for row := range rows {
			f.load(fmt.Sprint(offset, thinRowOfA(row)), f.v(firstOfA+row), mask)
		}
		for col := range dotsAtOnce {
			f.load(fmt.Sprint(offset, strided("CX", col, strides)), f.v(ofB), mask)
			for row := range rows {
				f.op("VFMADD231PS %s, %s, %s", f.v(ofB), f.v(firstOfA+row), f.v(row*dotsAtOnce+col))
			}
		}
	}
	f.op("LEAQ (R8)(R8*2), R9")
	f.op("MOVQ thinArgs_depth(DI), R13")
	f.op("ANDQ $%d, R13", f.target.lanes-1)
	mask := f.firstLanes(f.v(15), "R13", "AX")
	f.whileAtLeast("BX", dotsAtOnce, func() {
		for sum := range rows * dotsAtOnce {
			f.clear(f.v(sum))
		}
		startThinDepth(f)
		for turn, vectors := range dotTurns(f) {
			f.whileAtLeast("R13", vectors*f.target.lanes, func() {
				for col := 0; turn == 0 && col < dotsAtOnce; col++ {
					f.op("PREFETCHT0 %s", strided("R10", col, strides))
				}
				for i := range vectors {
					multiply(i*f.vectorBytes(), "")
				}
				for _, place := range []string{"AX", "CX", "R10"} {
					f.op("ADDQ $%d, %s", vectors*f.vectorBytes(), place)
				}
			})
		}
		f.op("TESTQ R13, R13")
		f.unless("JEQ", func() { multiply(0, mask) })
		for row := range rows {
			storeFourTotals(f, row*dotsAtOnce, ofB, thinRowOfResult(row))
		}
		f.op("LEAQ (SI)(R8*%d), SI", dotsAtOnce)
		f.op("ADDQ $%d, DX", 4*dotsAtOnce)
	})
}

// storeFourTotals adds up the lanes of each of four registers from first on. It destroys them and spare.
func storeFourTotals(f *file, first, spare int, address string) {
	for i := first; f.target.isEVEX() && i < first+4; i++ {
		f.op("VEXTRACTF64X4 $1, Z%d, Y%d", i, spare)
		f.op("VADDPS Y%d, Y%[2]d, Y%[2]d", spare, i)
	}
	for _, pair := range [][2]int{{0, 1}, {2, 3}, {0, 2}} {
		f.op("VHADDPS Y%d, Y%[2]d, Y%[2]d", first+pair[1], first+pair[0])
	}
	f.op("VEXTRACTF128 $1, Y%d, X%d", first, spare)
	f.op("VADDPS X%d, X%[2]d, X%[2]d", spare, first)
	f.op("VMOVUPS X%d, %s", first, address)
}

func writeAddWeightedRows(f *file, rows int) {
	const firstWeight, ofB = 8, 10
	strip := func(vectors int, mask string) {
		eachSum := func(visit func(sum, address string)) {
			for i := range rows * vectors {
				visit(f.v(i), fmt.Sprint(i%vectors*f.vectorBytes(), thinRowOfResult(i/vectors)))
			}
		}
		eachSum(func(sum, address string) { f.load(address, sum, mask) })
		startThinDepth(f)
		next := f.here("row")
		for offset := 0; offset < vectors*f.vectorBytes(); offset += cacheLine {
			f.op("PREFETCHT0 %d(R10)", offset)
		}
		for row := range rows {
			f.op("VBROADCASTSS %s, %s", thinRowOfA(row), f.v(firstWeight+row))
		}
		for i := range vectors {
			f.load(fmt.Sprint(i*f.vectorBytes(), "(CX)"), f.v(ofB), mask)
			for row := range rows {
				f.op("VFMADD231PS %s, %s, %s", f.v(ofB), f.v(firstWeight+row), f.v(row*vectors+i))
			}
		}
		f.op("ADDQ $4, AX")
		f.op("ADDQ R8, CX")
		f.op("ADDQ R8, R10")
		f.op("DECQ R13")
		f.op("JNE %s", next)
		eachSum(func(sum, address string) { f.store(sum, address, mask) })
	}
	for vectors := firstWeight / rows; vectors > 0; vectors /= 2 {
		f.whileAtLeast("BX", vectors*f.target.lanes, func() {
			strip(vectors, "")
			f.op("ADDQ $%d, SI", vectors*f.vectorBytes())
			f.op("ADDQ $%d, DX", vectors*f.vectorBytes())
		})
	}
	f.op("TESTQ BX, BX")
	f.unless("JEQ", func() { strip(1, f.firstLanes(f.v(15), "BX", "AX")) })
}
