package main

// writeNeonTranspose writes a kernel that turns 8 rows of n words, a multiple of 4, into n rows of 8.
func writeNeonTranspose(plain *file) {
	f := neonFile{plain}
	f.function("neonTranspose", transposeSignature, 0, 40, func() {
		sources, results := []string{"R7", "R8", "R9", "R10", "R11", "R12", "R13", "R14"}, lineRegisters[:neonLanes]
		f.op("MOVD srcRowBytes+24(FP), %s", scratch)
		f.spread(sources, "src+8(FP)", scratch)
		f.op("MOVD dst+0(FP), %s", results[0])
		f.op("MOVD dstRowBytes+16(FP), %s", scratch)
		f.op("MOVD n+32(FP), R0")
		top := f.here("block")
		f.spread(results, results[0], scratch)
		b, rows := f.newBlock(), make([]vec, len(sources))
		for i, source := range sources {
			rows[i] = b.custom(func(f *file, result string, _ []string) {
				f.op("FMOVQ.P %d(%s), %s", neonBytes, source, scalar(result))
			})
		}
		for i, pick := range []encoding{evenWords, oddWords} {
			pairs := make([]vec, len(rows)/2)
			for j := range pairs {
				pairs[j] = b.instruction(pick, rows[2*j], rows[2*j+1])
			}
			for j, join := range []encoding{lowHalves, highHalves} {
				b.write(b.instruction(join, pairs[0], pairs[1]), results[i+2*j], 0)
				b.write(b.instruction(join, pairs[2], pairs[3]), results[i+2*j], neonBytes)
			}
		}
		b.mustEmit(plain, neon.registerCount)
		f.op("ADD %s, %s, %s", scratch, results[neonLanes-1], results[0])
		f.op("SUBS $%d, R0", neonLanes)
		f.op("BGT %s", top)
	})
}
