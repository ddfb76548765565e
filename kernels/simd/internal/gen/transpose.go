package main

import "fmt"

// writeTranspose writes a kernel that turns 8 rows of n words, a multiple of 4, into n rows of 8.
func writeTranspose(f *file) {
	f.function("avx2Transpose", "(dst, src *byte, dstRowBytes, srcRowBytes, n int)", 0, 40, func() {
		f.op("MOVQ dst+0(FP), DI")
		f.op("MOVQ src+8(FP), SI")
		loadStrides(f, "dstRowBytes+16(FP)", pointStrides)
		loadStrides(f, "srcRowBytes+24(FP)", pixelStrides)
		f.op("MOVQ n+32(FP), CX")
		f.op("LEAQ (SI)(R8*4), DX")
		top := f.here("block")
		b, rows := f.newBlock(), make([]vec, 4)
		for i := range rows {
			// Rows i and i+4 share a register, so that no shuffle has to cross its halves.
			rows[i] = b.custom(func(f *file, result string, _ []string) {
				f.load(strided("SI", i, pixelStrides), low(result), "")
				f.op("VINSERTF128 $1, %s, %s, %s", strided("DX", i, pixelStrides), result, result)
			})
		}
		for i, half := range []string{"L", "H"} {
			unpack := fmt.Sprintf("VUNPCK%sPS", half)
			first, second := b.binary(unpack, rows[0], rows[1]), b.binary(unpack, rows[2], rows[3])
			b.store(b.binary("VUNPCKLPD", first, second), strided("DI", 2*i, pointStrides))
			b.store(b.binary("VUNPCKHPD", first, second), strided("DI", 2*i+1, pointStrides))
		}
		b.mustEmit(f, 16)
		f.op("ADDQ $16, SI")
		f.op("ADDQ $16, DX")
		f.op("LEAQ (DI)(R11*4), DI")
		f.op("SUBQ $4, CX")
		f.op("JGT %s", top)
	})
}
