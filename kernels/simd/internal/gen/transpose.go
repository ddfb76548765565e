package main

import "fmt"

const transposeSignature = "(dst, src *byte, dstRowBytes, srcRowBytes, n int)"

// writeTranspose writes a kernel that turns a row for each lane, of n words, into n vectors. n is a multiple of 4.
func writeTranspose(f *file) {
	f.function(f.functionName("transpose"), transposeSignature, 0, 40, func() {
		f.op("MOVQ dst+0(FP), DI")
		f.op("MOVQ src+8(FP), SI")
		loadStrides(f, "dstRowBytes+16(FP)", pointStrides)
		loadStrides(f, "srcRowBytes+24(FP)", pixelStrides)
		f.op("MOVQ n+32(FP), CX")
		fours := []string{"SI", "DX", "AX", "BX"}[:f.target.lanes/4] // each points at four rows
		for i, register := range fours[1:] {
			f.op("LEAQ (%s)(R8*4), %s", fours[i], register)
		}
		insert := map[bool]string{false: "VINSERTF128", true: "VINSERTF32X4"}[f.target.isEVEX()]
		top := f.here("block")
		b, rows := f.newBlock(), make([]vec, 4)
		for i := range rows {
			// Every fourth row is in the same register, so that no shuffle has to leave its 16 bytes.
			rows[i] = b.custom(func(f *file, result string, _ []string) {
				f.load(strided("SI", i, pixelStrides), low(result), "")
				for j, base := range fours[1:] {
					f.op("%s $%d, %s, %s, %s", insert, j+1, strided(base, i, pixelStrides), result, result)
				}
			})
		}
		for i, half := range []string{"L", "H"} {
			unpack := fmt.Sprintf("VUNPCK%sPS", half)
			first, second := b.binary(unpack, rows[0], rows[1]), b.binary(unpack, rows[2], rows[3])
			b.store(b.binary("VUNPCKLPD", first, second), strided("DI", 2*i, pointStrides))
			b.store(b.binary("VUNPCKHPD", first, second), strided("DI", 2*i+1, pointStrides))
		}
		b.mustEmit(f, f.target.registerCount)
		for _, register := range fours {
			f.op("ADDQ $16, %s", register)
		}
		f.op("LEAQ (DI)(R11*4), DI")
		f.op("SUBQ $4, CX")
		f.op("JGT %s", top)
	})
}
