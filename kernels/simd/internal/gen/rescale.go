package main

import (
	"fmt"
	"strings"
)

// writeRescaleKernels writes what turns exact sums into results, for strips of 16 columns and of 8.
func writeRescaleKernels(f *file) {
	var table strings.Builder
	for _, cols := range []int{16, 8} {
		vectors := cols / f.target.lanes
		if vectors == 0 {
			continue
		}
		table.WriteString("{")
		for _, from := range []string{"integers", "floats"} {
			var names []string
			for _, to := range []string{"I32", "F32", "U8"} {
				names = append(names, f.kernel(fmt.Sprintf("rescale%d_%s_to_%s", cols, from, to), "rescaleArgs", 3*vectors+3, func(k kernel) {
					writeRescale(k, vectors, from == "floats", to)
				}))
			}
			fmt.Fprintf(&table, "{%s},", strings.Join(names, ", "))
		}
		table.WriteString("},\n")
	}
	fmt.Fprintf(f.declarations, "\nvar %sRescale = rescaleKernels{\n%s}\n", f.target.name, &table)
}

func writeRescale(k kernel, vectors int, fromFloats bool, to string) {
	lo, hi, zero := reserved(1), reserved(2), reserved(3)
	column := func(parameter, vector int) vec { return reserved(4 + parameter*vectors + vector) }
	parameters := []string{k.argument("offsets"), k.argument("scales"), k.argument("biases")}
	firstSum, firstOut, sum, out := k.argument("sums"), k.argument("out"), k.general(), k.general()
	k.do(func(b *block) {
		b.update(lo, b.splat(k.field("lo")))
		b.update(hi, b.splat(k.field("hi")))
		b.update(zero, b.splat(k.field("zero")))
	})
	row := func(b *block) {
		var results []vec
		for vector := range vectors {
			x := b.loadAt(words, at(sum, vector*k.vectorBytes()))
			if fromFloats {
				x = b.apply(opRoundToInteger, x)
			}
			if x = b.apply(opAddIntegers, x, column(0, vector)); to != "I32" {
				x = b.plus(b.times(b.apply(opFromInteger, x), column(1, vector)), column(2, vector))
			}
			if to != "U8" {
				b.storeAt(x, at(out, vector*k.vectorBytes()))
				continue
			}
			x = b.apply(opRoughlyLesser, b.roughlyLarger(x, lo), hi)
			results = append(results, b.apply(opAddIntegers, b.apply(opRoundToInteger, x), zero))
		}
		if results != nil {
			b.target.storeBytes(b, results, false, at(out, 0))
		}
	}
	k.repeat("strips", func() {
		for i, parameter := range parameters {
			for vector := range vectors {
				k.do(func(b *block) { b.update(column(i, vector), b.loadAt(words, at(parameter, vector*k.vectorBytes()))) })
			}
			k.advance(parameter, vectors*k.vectorBytes())
		}
		k.copy(firstSum, sum)
		k.copy(firstOut, out)
		k.repeat("rows", func() {
			k.do(row)
			k.advanceBy(sum, "sumStride")
			k.advanceBy(out, "outStride")
		})
		k.advance(firstSum, vectors*k.vectorBytes())
		k.advance(firstOut, vectors*k.target.lanes*map[bool]int{false: 4, true: 1}[to == "U8"])
	})
}
