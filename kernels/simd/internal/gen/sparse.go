package main

import "fmt"

// The sparse kernels add up rows of x, each scaled by a nonzero. A strip of the sum stays in registers throughout.

const cacheLine = 64

// linesOf returns an offset within each cache line that a strip can touch, however it is aligned.
func linesOf(bytes int) (offsets []int) {
	for offset := 0; offset < bytes; offset += cacheLine {
		offsets = append(offsets, offset)
	}
	if bytes >= cacheLine {
		offsets = append(offsets, bytes-8) // arm64 takes only multiples of 8
	}
	return offsets
}

// writeSparseKernel uses these registers:
//
//	DI  the sparseArgs      SI, DX        the strip in x and in the result
//	AX  the nonzero         R8, R9, R10   the columns, those ahead, and the nonzeros
//	BX  the floats left     R11, R12, R13 the count, the height, and the bytes in a row
func writeSparseKernel(f *file) {
	f.function(f.functionName("sum_scaled_rows"), "(args *sparseArgs)", 0, 8, func() {
		f.op("MOVQ args+0(FP), DI")
		for _, field := range [][2]string{
			{"x", "SI"}, {"out", "DX"}, {"width", "BX"}, {"columns", "R8"}, {"ahead", "R9"}, {"nonzeros", "R10"},
			{"count", "R11"}, {"height", "R12"},
		} {
			f.op("MOVQ sparseArgs_%s(DI), %s", field[0], field[1])
		}
		f.op("LEAQ (BX*4), R13")
		refuse, done := f.newLabel("refuse"), f.newLabel("done")
		for _, vectors := range []int{8, 4, 2, 1} {
			top := f.here("strip")
			f.op("CMPQ BX, $%d", vectors*f.target.lanes)
			f.unless("JLT", func() {
				writeSparseStrip(f, vectors, "", refuse)
				f.op("ADDQ $%d, SI", vectors*f.vectorBytes())
				f.op("ADDQ $%d, DX", vectors*f.vectorBytes())
				f.op("SUBQ $%d, BX", vectors*f.target.lanes)
				f.op("JEQ %s", done)
				f.op("JMP %s", top)
			})
		}
		writeSparseStrip(f, 1, f.firstLanes(f.v(15), "BX", "AX"), refuse)
		f.op("JMP %s", done)
		f.label(refuse)
		f.op("MOVB $1, sparseArgs_refused(DI)")
		f.label(done)
	})
}

func writeSparseStrip(f *file, vectors int, mask, refuse string) {
	each := func(base string, visit func(sum, address string)) {
		for i := range vectors {
			visit(f.v(i), fmt.Sprint(i*f.vectorBytes(), base))
		}
	}
	each("", func(sum, _ string) { f.clear(sum) })
	f.op("CMPB sparseArgs_accumulate(DI), $0")
	f.unless("JEQ", func() { each("(DX)", func(sum, address string) { f.load(address, sum, mask) }) })
	f.op("XORL AX, AX")
	next := f.here("nonzero")
	f.op("MOVLQSX (R9)(AX*4), CX")
	f.op("IMULQ R13, CX")
	for _, offset := range linesOf(vectors * f.vectorBytes()) {
		f.op("PREFETCHT0 %d(SI)(CX*1)", offset)
	}
	f.op("MOVLQSX (R8)(AX*4), CX")
	f.op("CMPQ CX, R12")
	f.op("JCC %s", refuse) // unsigned, so a negative column goes there too
	f.op("IMULQ R13, CX")
	f.op("ADDQ SI, CX")
	f.op("VBROADCASTSS (R10)(AX*4), %s", f.v(14))
	each("(CX)", func(sum, x string) {
		if mask != "" {
			f.load(x, f.v(13), mask)
			x = f.v(13)
		}
		f.op("VFMADD231PS %s, %s, %s", x, f.v(14), sum)
	})
	f.op("INCQ AX")
	f.op("CMPQ AX, R11")
	f.op("JLT %s", next)
	each("(DX)", func(sum, address string) { f.store(sum, address, mask) })
}

// writeNeonSparseKernel uses these registers:
//
//	R1, R2  the strip in x and in the result     R4, R5, R6   the next column, column ahead and nonzero
//	R3      the floats left                      R7, R8, R9   the nonzeros left, the height, and the bytes in a row
func writeNeonSparseKernel(plain *file) {
	f := neonFile{plain}
	f.function("neonSumScaledRows", "(args *sparseArgs)", 0, 8, func() {
		f.op("MOVD args+0(FP), %s", neonArgs)
		f.loadSparseArgs([][2]string{{"x", "R1"}, {"out", "R2"}, {"width", "R3"}, {"height", "R8"}})
		f.op("LSL $2, R3, R9")
		refuse, done := f.newLabel("refuse"), f.newLabel("done")
		for _, vectors := range []int{16, 8, 4, 2, 1} {
			top := f.here("strip")
			f.op("CMP $%d, R3", vectors*neonLanes)
			f.unless("BLT", func() {
				f.writeSparseStrip(vectors, "", refuse)
				f.op("ADD $%d, R1", vectors*neonBytes)
				f.op("ADD $%d, R2", vectors*neonBytes)
				f.op("SUBS $%d, R3", vectors*neonLanes)
				f.op("BEQ %s", done)
				f.op("B %s", top)
			})
		}
		f.writeSparseStrip(1, "R3", refuse)
		f.op("B %s", done)
		f.label(refuse)
		f.op("MOVD $1, R7")
		f.op("MOVB R7, %s", field("sparseArgs", "refused"))
		f.label(done)
	})
}

func (f neonFile) loadSparseArgs(fields [][2]string) {
	for _, pair := range fields {
		f.op("MOVD %s, %s", field("sparseArgs", pair[0]), pair[1])
	}
}

func (f neonFile) writeSparseStrip(vectors int, count, refuse string) {
	const firstRead, readAtOnce, nonzero = 16, 8, "V31"
	var sums, reads []slot
	for i := range vectors {
		sums = append(sums, slot{v(i), "R2", i * neonBytes})
		reads = append(reads, slot{v(firstRead + i%readAtOnce), "R10", i * neonBytes})
		f.op("VEOR %[1]s.B16, %[1]s.B16, %[1]s.B16", v(i))
	}
	f.op("MOVBU %s, R10", field("sparseArgs", "accumulate"))
	f.unless("CBZ R10,", func() { f.readLanes(count, sums...) })
	f.loadSparseArgs([][2]string{{"columns", "R4"}, {"ahead", "R5"}, {"nonzeros", "R6"}, {"count", "R7"}})
	next := f.here("nonzero")
	f.op("MOVW.P 4(R5), R10")
	f.op("MADD R9, R1, R10, R10")
	for _, offset := range linesOf(vectors * neonBytes) {
		f.op("PRFM %d(R10), PLDL1KEEP", offset)
	}
	f.op("MOVW.P 4(R4), R10")
	f.op("CMP R8, R10")
	f.op("BHS %s", refuse) // unsigned, so a negative column goes there too
	f.op("MADD R9, R1, R10, R10")
	f.op("VLD1R.P 4(R6), [%s.S4]", nonzero)
	for i, x := range reads {
		if i%readAtOnce == 0 {
			f.readLanes(count, reads[i:min(i+readAtOnce, vectors)]...)
		}
		f.op("VFMLA %s.S4, %s.S4, %s.S4", x.vector, nonzero, sums[i].vector)
	}
	f.op("SUBS $1, R7")
	f.op("BNE %s", next)
	f.writeLanes(count, sums...)
}
