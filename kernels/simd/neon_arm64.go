package simd

// Go needs NEON on arm64, so every processor that it runs on has all that the kernels use.
func nativeSets() []*Set { return []*Set{neon} }

var neon = &Set{
	Name:        "neon",
	elementwise: neonElementwise,
	rows: (&rowKernels{
		neonRowMin, neonRowMax, neonRowPeak, neonRowSum, neonRowSquares, neonRowExp, neonRowShift, neonRowScale, neonRowAffine,
	}).checked(),
	gemm:          nativeGemm,
	pairGemm:      func(g *Gemm) { nativeProduct(g, true) },
	window:        nativeWindow,
	sparseProduct: nativeSparseProduct,
	transpose:     transposeKernel(neonTranspose).grid,
	winogradInput: func(t *WinogradTile, gains []float32) WinogradPeaks {
		args := t.inputArgs(gains)
		neonWinogradInput(&args)
		return args.peaks
	},
	winogradOutput: func(t *WinogradTile, finish *Finish) { args := t.outputArgs(finish); neonWinogradOutput(&args) },
	winogradFilter: filterKernels{neonWinogradFilterRow, neonWinogradFilterMix}.transform,
}

const tileRows = 6

func multiplyPanels(args *gemmArgs, cols int) {
	switch args.lastLanes = (cols-1)&3 + 1; {
	case args.pairs:
		multiplyPairs(args, cols)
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

func multiplyPairs(args *gemmArgs, cols int) {
	switch {
	case cols > PanelWidth:
		neonPairGemv64(args)
	case cols > 12:
		neonPairGemm16(args)
	case cols > 8:
		neonPairGemm12(args)
	case cols > 4:
		neonPairGemm8(args)
	default:
		neonPairGemm4(args)
	}
}

func sumScaledRows(args *sparseArgs) { neonSumScaledRows(args) }

func combineTaps(args *windowArgs, kind WindowKind) {
	switch kind {
	case Depthwise:
		depthwise(args)
	case MaxPool:
		neonMaxPool(args)
	default:
		neonSumPool(args)
	}
}

func depthwise(args *windowArgs) {
	switch taps, stride := args.rows(); [2]int{taps, stride} {
	case [2]int{3, 1}:
		neonSliding3By1(args)
	case [2]int{3, 2}:
		neonSliding3By2(args)
	case [2]int{5, 1}:
		neonSliding5By1(args)
	case [2]int{5, 2}:
		neonSliding5By2(args)
	case [2]int{7, 1}:
		neonSliding7By1(args)
	case [2]int{7, 2}:
		neonSliding7By2(args)
	default:
		neonDepthwise(args)
	}
}
