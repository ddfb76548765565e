package simd

import "golang.org/x/sys/cpu"

func nativeSets() []*Set {
	// Every processor with AVX2 and FMA also has F16C, which package cpu does not report.
	if cpu.X86.HasAVX2 && cpu.X86.HasFMA {
		return []*Set{avx2}
	}
	return nil
}

var avx2 = &Set{
	Name:        "avx2",
	elementwise: avx2Elementwise,
	rows: (&rowKernels{
		avx2RowMin, avx2RowMax, avx2RowPeak, avx2RowSum, avx2RowSquares, avx2RowExp, avx2RowShift, avx2RowScale, avx2RowAffine,
	}).checked(),
	gemm:          nativeGemm,
	pairGemm:      func(g *Gemm) { nativeProduct(g, true) },
	window:        nativeWindow,
	sparseProduct: nativeSparseProduct,
	transpose:     transposeKernel(avx2Transpose).grid,
	winogradInput: func(t *WinogradTile, gains []float32) WinogradPeaks {
		args := t.inputArgs(gains)
		avx2WinogradInput(&args)
		return args.peaks
	},
	winogradOutput: func(t *WinogradTile, finish *Finish) { args := t.outputArgs(finish); avx2WinogradOutput(&args) },
	winogradFilter: filterKernels{avx2WinogradFilterRow, avx2WinogradFilterMix}.transform,
}

const tileRows = 6

func multiplyPanels(args *gemmArgs, cols int) {
	switch {
	case args.pairs && cols > PanelWidth:
		avx2PairGemv64(args)
	case args.pairs && cols > PanelWidth/2:
		avx2PairGemm16(args)
	case args.pairs:
		avx2PairGemm8(args)
	case cols > PanelWidth:
		avx2Gemv64(args)
	case cols > PanelWidth/2:
		avx2Gemm16(args)
	default:
		avx2Gemm8(args)
	}
}

func sumScaledRows(args *sparseArgs) { avx2SumScaledRows(args) }

func combineTaps(args *windowArgs, kind WindowKind) {
	switch kind {
	case Depthwise:
		depthwise(args)
	case MaxPool:
		avx2MaxPool(args)
	default:
		avx2SumPool(args)
	}
}

func depthwise(args *windowArgs) {
	switch taps, stride := args.rows(); [2]int{taps, stride} {
	case [2]int{3, 1}:
		avx2Sliding3By1(args)
	case [2]int{3, 2}:
		avx2Sliding3By2(args)
	case [2]int{5, 1}:
		avx2Sliding5By1(args)
	case [2]int{5, 2}:
		avx2Sliding5By2(args)
	case [2]int{7, 1}:
		avx2Sliding7By1(args)
	case [2]int{7, 2}:
		avx2Sliding7By2(args)
	default:
		avx2Depthwise(args)
	}
}
