package simd

// Go needs NEON on arm64, so every processor that it runs on has all that the kernels use.
func nativeSets() []*Set { return []*Set{neon} }

var neon = &Set{
	Name:        "neon",
	elementwise: neonElementwise,
	rows: (&rowKernels{
		neonRowMin, neonRowMax, neonRowPeak, neonRowSum, neonRowSquares, neonRowExp, neonRowShift, neonRowScale, neonRowAffine,
	}).checked(),
	gemm:           nativeGemm,
	window:         nativeWindow,
	transpose:      transposeKernel(neonTranspose).grid,
	winogradInput:  func(t *WinogradTile) { args := t.args(WinogradPatch); neonWinogradInput(&args) },
	winogradOutput: func(t *WinogradTile, finish *Finish) { args := t.outputArgs(finish); neonWinogradOutput(&args) },
	winogradFilter: filterKernels{neonWinogradFilterRow, neonWinogradFilterMix}.transform,
}

const tileRows = 6

func multiplyPanels(args *gemmArgs, cols int) {
	switch args.lastLanes = (cols-1)&3 + 1; {
	case cols > PanelWidth:
		neonGemv64(args)
	case cols > 12:
		neonGemm16(args)
	case cols > 8:
		neonGemm12(args)
	case cols > 4:
		neonGemm8(args)
	default:
		neonGemm4(args)
	}
}

func combineTaps(args *windowArgs, kind WindowKind) {
	switch kind {
	case Depthwise:
		neonDepthwise(args)
	case MaxPool:
		neonMaxPool(args)
	default:
		neonSumPool(args)
	}
}
