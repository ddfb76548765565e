package simd

import "golang.org/x/sys/cpu"

// Go needs NEON on arm64. The later extensions change only the products of bytes.
func nativeSets() (sets []*Set) {
	extended := neon
	extended.byteWinograd = byteWinogradKernels{}
	if matrix := extended; cpu.ARM64.HasASIMDDP && cpu.ARM64.HasI8MM {
		matrix.name, matrix.bytes, matrix.blocks = "neoni8mm", neoni8mmByteProducts, neoni8mmBlockProducts
		sets = append(sets, matrix.set())
	}
	if dot := extended; cpu.ARM64.HasASIMDDP {
		dot.name, dot.bytes, dot.blocks = "neondot", neondotByteProducts, neondotBlockProducts
		sets = append(sets, dot.set())
	}
	return append(sets, neon.set())
}
