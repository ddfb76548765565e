package main

import (
	"fmt"
	"strings"
)

// A panel is the columns that are packed together. One step in depth of it is a cache line, on every target.
const (
	panelWidth = 16
	panelBytes = 4 * panelWidth
)

// A product is the kernels that multiply one kind of element, and their geometry.
type product struct {
	integers      bool // the elements are i32
	doubles       bool // the elements are f64, and a panel has half as many
	pairs         bool // each lane holds two i16, and the sums are i32
	rows, vectors int  // of a whole tile
	unroll        int  // steps in depth in a turn of the loop
	oneRowPanels  int  // that the kernel for a single row streams at once, to have enough sums in flight
	termsPerCycle int
	frameBytes    int
}

// writeProduct writes a kernel for each number of vectors in a tile and one for a single row, and describes them to Go.
func (f *file) writeProduct(p product, tiles, oneRow func(vectors int)) {
	prefix, depthGroup, words := f.target.name, 1, 1
	if p.pairs {
		prefix, depthGroup = prefix+"Pair", 2
	} else if p.integers {
		prefix += "Integer"
	} else if p.doubles {
		prefix, words = prefix+"Double", 2
	}
	lanes, panel := f.target.lanes/words, panelWidth/words
	function := func(kind string, vectors int, body func(int)) string {
		name := fmt.Sprint(prefix, kind, vectors*lanes)
		f.function(name, "(args *gemmArgs)", p.frameBytes, 8, func() { body(vectors) })
		return name
	}
	var names []string
	for vectors := 1; vectors <= p.vectors; vectors++ {
		names = append(names, function("Gemm", vectors, tiles))
	}
	vector := function("Gemv", p.oneRowPanels*panel/lanes, oneRow)
	fmt.Fprintf(f.declarations, `
		var %sGemm = productKernels{
			Geometry: Geometry{Rows: %d, Cols: %d, OneRowCols: %d, Panel: %d, DepthGroup: %d, Unroll: %d, TermsPerCycle: %d},
			words: %d, lanes: %d, tiles: []func(*gemmArgs){%s}, oneRow: %s,
		}
	`, prefix, p.rows, p.vectors*lanes, p.oneRowPanels*panel, panel, depthGroup, p.unroll, p.termsPerCycle/words,
		words, lanes, strings.Join(names, ", "), vector)
}
