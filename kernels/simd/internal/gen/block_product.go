package main

import (
	"fmt"
	"slices"
	"strings"
)

// A unit is the activations that are rounded together. Each row has their codes, their scale, and minus their sum.
const (
	unitDepth = 32
	unitBytes = unitDepth + 8
)

// A blockTile multiplies one unit of some rows by a panel of codes.
type blockTile struct {
	sumTile
	bits         int
	units, codes string
}

// activations returns the address of a row's codes, from the given one on.
func (t blockTile) activations(row, first int) string { return at(t.units, row*unitBytes+first) }

// codesAt returns the address of a vector of codes, with a word for each column. A word has 4 codes of 8 bits, or
// 4 codes in its low nibbles and the next 4 in its high ones.
func (t blockTile) codesAt(i, vector int) string {
	return at(t.codes, i*panelBytes+vector*t.vectorBytes())
}

// writeBlockProducts takes what sets a tile's sums. That reports whether it has taken 128 from each code.
func (f *file) writeBlockProducts(mostRows int, multiply func(t blockTile) (isCentred bool)) {
	var lists [2][]string
	for i, bits := range []int{4, 8} {
		for _, rows := range slices.Backward(tileHeights(mostRows)) {
			vectors := panelWidth / f.target.lanes
			lists[i] = append(lists[i], f.kernel(fmt.Sprintf("blocks%d_by%d", bits, rows), "blockArgs", rows*vectors, func(k kernel) {
				blockTile{sumTile{k, rows, vectors}, bits, k.general(), k.argument("codes")}.write(multiply)
			}))
		}
	}
	fmt.Fprintf(f.declarations, "\nvar %sBlockProducts = blockKernels{{%s}, {%s}}\n", f.target.name, strings.Join(lists[0], ", "), strings.Join(lists[1], ", "))
}

// write keeps the float totals in memory, since the integer sums take most of the registers.
func (t blockTile) write(multiply func(t blockTile) (isCentred bool)) {
	scales, zeros, totals, firstOut := t.argument("scales"), t.argument("zeros"), t.argument("totals"), t.argument("out")
	t.repeat("panels", func() {
		t.copy(t.field("units"), t.units)
		t.writePanel(multiply, scales, zeros, totals, firstOut)
		t.advanceBy(zeros, "zeroGap")
		t.advance(firstOut, panelBytes)
	})
}

func (t blockTile) writePanel(multiply func(t blockTile) (isCentred bool), scales, zeros, totals, firstOut string) {
	total := func(row, vector int) string { return at(totals, row*panelBytes+vector*t.vectorBytes()) }
	t.clearSums()
	t.each(func(row, vector int) {
		t.do(func(b *block) { b.storeAt(pinned(t.sum(row, vector)), total(row, vector)) })
	})
	t.repeat("blocks", func() {
		t.target.prefetch(t.file, at(scales, weightsAhead/t.bits))
		t.repeat("unitsInBlock", func() {
			t.prefetchAhead(t.codes, t.bits*panelBytes)
			isCentred := multiply(t)
			t.do(func(b *block) {
				var zero, scale []vec
				for vector := range t.vectors {
					scale = append(scale, b.loadAt(words, at(scales, vector*t.vectorBytes())))
					if zero = append(zero, b.loadAt(words, at(zeros, vector*t.vectorBytes()))); isCentred {
						zero[vector] = b.minus(zero[vector], b.splat(t.field("centre")))
					}
				}
				for row := range t.rows {
					rowScale, lessSum := b.splat(t.activations(row, unitDepth)), b.splat(t.activations(row, unitDepth+4))
					for vector := range t.vectors {
						x := b.times(b.fma(zero[vector], lessSum, b.apply(opFromInteger, pinned(t.sum(row, vector)))), scale[vector])
						b.storeAt(b.fma(x, rowScale, b.loadAt(words, total(row, vector))), total(row, vector))
					}
				}
			})
			t.advance(t.units, t.rows*unitBytes)
			t.advance(t.codes, t.bits*panelBytes)
		})
		t.advance(scales, panelBytes)
		t.advanceBy(zeros, "zeroStep")
	})
	out := t.general()
	t.copy(firstOut, out)
	t.each(func(row, vector int) {
		t.do(func(b *block) { b.storeAt(b.loadAt(words, total(row, vector)), at(out, vector*t.vectorBytes())) })
		if vector == t.vectors-1 {
			t.advanceBy(out, "outStride")
		}
	})
}

// writeRoundUnits follows ir.BlockMatMul.
func writeRoundUnits(f *file) {
	f.kernel("round_units", "roundArgs", 0, func(k kernel) {
		in, out := k.argument("in"), k.argument("out")
		k.repeat("units", func() {
			k.do(func(b *block) {
				var x []vec
				peak := number(0x1p-100)
				for i := range unitDepth / k.target.lanes {
					x = append(x, b.loadAt(words, at(in, i*k.vectorBytes())))
					peak = b.apply(opLargerUnsigned, b.abs(x[i]), peak) // as bits, a NaN is the largest
				}
				peak = b.target.across(b, peak, func(b *block, x, y vec) vec { return b.apply(opLargerUnsigned, x, y) })
				b.target.storeFirst(b, b.plus(b.over(peak, number(127)), b.minus(peak, peak)), at(out, unitDepth))
				factor, lessSum := b.over(number(127), peak), bits(0)
				for i := range x {
					x[i] = b.apply(opRoundToInteger, b.times(x[i], factor))
					lessSum = b.apply(opSubtractIntegers, lessSum, x[i])
				}
				b.target.storeBytes(b, x[:len(x)/2], nil, at(out, 0))
				b.target.storeBytes(b, x[len(x)/2:], nil, at(out, unitDepth/2))
				lessSum = b.target.across(b, lessSum, func(b *block, x, y vec) vec { return b.apply(opAddIntegers, x, y) })
				b.target.storeFirst(b, b.apply(opFromInteger, lessSum), at(out, unitDepth+4))
			})
			k.advance(in, 4*unitDepth)
			k.advanceBy(out, "outStep")
		})
	})
}

// dealNibbles moves a word's first four nibbles to the low halves of its bytes, and the others to the high halves.
func (b *block) dealNibbles(x vec) vec {
	swap := func(x vec, mask uint32, distance int) vec {
		differing := b.and(b.apply(opXor, x, b.shiftRight(x, distance)), bits(mask))
		return b.apply(opXor, b.apply(opXor, x, differing), b.shiftLeft(differing, distance))
	}
	return swap(swap(x, 0x0000ff00, 8), 0x00f000f0, 4)
}
