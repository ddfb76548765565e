package main

import (
	"fmt"
	"strings"
)

// writeRescaleKernels writes what turns exact sums into results, for strips of 16 columns and of 8.
// Floored is U8 with a lower bound above 0.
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
			for _, to := range []string{"I32", "F32", "U8", "Floored"} {
				names = append(names, f.kernel(fmt.Sprintf("rescale%d_%s_to_%s", cols, from, to), "rescaleArgs", 2*vectors+3, func(k kernel) {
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
	parameters := []string{k.argument("scales"), k.argument("biases")}[:map[string]int{"F32": 2, "U8": 1, "Floored": 1}[to]]
	firstSum, firstOut, sum, out := k.argument("sums"), k.argument("out"), k.general(), k.general()
	sumStride, outStride := k.argument("sumStride"), k.argument("outStride")
	k.do(func(b *block) {
		b.update(lo, b.splat(k.field("lo")))
		b.update(hi, b.splat(k.field("hi")))
		b.update(zero, b.splat(k.field("zeros")))
	})
	row := func(b *block) {
		var results []vec
		for vector := range vectors {
			x, place := b.loadAt(words, at(sum, vector*k.vectorBytes())), at(out, vector*k.vectorBytes())
			if fromFloats && to == "I32" {
				x = b.apply(opRoundToInteger, x)
			} else if !fromFloats && to != "I32" {
				x = b.apply(opFromInteger, x)
			}
			switch to {
			case "I32":
				b.storeAt(x, place)
			case "F32":
				b.storeAt(b.plus(b.times(x, column(0, vector)), column(1, vector)), place)
			default:
				if x = b.times(x, column(0, vector)); to == "Floored" {
					x = b.roughlyLarger(x, lo)
				}
				results = append(results, b.apply(opRoundToInteger, b.apply(opRoughlyLesser, x, hi)))
			}
		}
		if results != nil {
			b.target.storeBytes(b, results, zero, at(out, 0))
		}
	}
	k.repeat("strips", func() {
		for i, parameter := range parameters {
			for vector := range vectors {
				k.target.loadInto(k.file, at(parameter, vector*k.vectorBytes()), k.place(column(i, vector)))
			}
			k.advance(parameter, vectors*k.vectorBytes())
		}
		k.copy(firstSum, sum)
		k.copy(firstOut, out)
		k.repeat("rows", func() {
			k.do(row)
			k.target.addWord(k.file, sumStride, sum)
			k.target.addWord(k.file, outStride, out)
		})
		k.advance(firstSum, vectors*k.vectorBytes())
		k.advance(firstOut, vectors*k.target.lanes*map[bool]int{false: 4, true: 1}[len(parameters) == 1])
	})
}
