package main

import (
	"fmt"
	"strings"
)

// writeDecodeKernels writes those that make floats of the integer codes in panels, whose columns each have a zero and
// a scale in each block. One kind stores the floats of a panel. The other multiplies a row by those of two.
func writeDecodeKernels(f *file) {
	var table []string
	for _, coding := range []string{"Uint", "Int"} {
		for _, width := range []int{4, 8} {
			var names [2]string
			for i, kind := range []string{"unpack_", "row_times_"} {
				vectors := (i + 1) * panelWidth / f.target.lanes
				names[i] = f.kernel(fmt.Sprint(kind, coding, width), "decodeArgs", (2+i)*vectors, func(k kernel) {
					writeDecode(k, width, coding == "Int", i+1)
				})
			}
			table = append(table, fmt.Sprintf("elem.%s%d: {%s, %s},", coding, width, names[0], names[1]))
		}
	}
	fmt.Fprintf(f.declarations, "\nvar %sDecoders = map[elem.Coding]decodeKernels{\n%s\n}\n", f.target.name, strings.Join(table, "\n"))
}

func writeDecode(k kernel, width int, signed bool, panels int) {
	each, multiplies := panelWidth/k.target.lanes, panels == 2
	vectors := panels * each
	zero := func(i int) vec { return reserved(1 + i) }
	scale := func(i int) vec { return reserved(1 + vectors + i) }
	sum := func(i int) vec { return reserved(1 + 2*vectors + i) }
	out, row := k.argument("out"), k.argument("row")
	var codes, zeros, scales []string
	for panel := range panels {
		codes = append(codes, k.argument(fmt.Sprint("codes+", 8*panel)))
		zeros = append(zeros, k.argument(fmt.Sprint("zeros+", 8*panel)))
		scales = append(scales, k.argument(fmt.Sprint("scales+", 8*panel)))
	}
	for i := 0; multiplies && i < vectors; i++ {
		k.do(func(b *block) { b.update(sum(i), b.loadAt(words, at(out, i*k.vectorBytes()))) })
	}
	k.repeat("blocks", func() {
		for i := range vectors {
			k.do(func(b *block) {
				b.update(zero(i), b.loadAt(words, at(zeros[i/each], i%each*k.vectorBytes())))
				b.update(scale(i), b.loadAt(words, at(scales[i/each], i%each*k.vectorBytes())))
			})
		}
		k.repeat("bytesInBlock", func() {
			k.do(func(b *block) {
				var x []vec
				for j := 0; multiplies && j < 8/width; j++ {
					x = append(x, b.splat(at(row, 4*j)))
				}
				for i := range vectors {
					packed := b.loadAt(unsignedBytes, at(codes[i/each], i%each*k.target.lanes))
					for j := range 8 / width {
						weight := b.times(b.minus(b.apply(opFromInteger, b.field(packed, j*width, width, signed)), zero(i)), scale(i))
						if multiplies {
							b.accumulate(sum(i), x[j], weight)
						} else {
							b.storeAt(weight, at(out, j*panelBytes+i*k.vectorBytes()))
						}
					}
				}
			})
			for _, stream := range codes {
				k.advance(stream, panelWidth)
			}
			if multiplies {
				k.advance(row, 4*8/width)
			} else {
				k.advance(out, panelBytes*8/width)
			}
		})
		for panel := range panels {
			k.advance(scales[panel], panelBytes)
			k.advanceBy(zeros[panel], "zeroStep")
		}
	})
	for i := 0; multiplies && i < vectors; i++ {
		k.do(func(b *block) { b.storeAt(sum(i), at(out, i*k.vectorBytes())) })
	}
}

// field returns some bits of a byte as an integer.
func (b *block) field(x vec, first, width int, signed bool) vec {
	if first > 0 {
		x = b.shiftRight(x, first)
	}
	if first+width < 8 {
		x = b.and(x, bits(1<<width-1))
	}
	if sign := bits(1 << (width - 1)); signed {
		x = b.apply(opSubtractIntegers, b.apply(opXor, x, sign), sign)
	}
	return x
}
