package main

import "fmt"

// unpackKernels make floats of the integer codes in a panel, whose columns each have a zero and a scale.
// There is one for each of the codes in a byte. The kernels of a byte with two codes write every other row.
func unpackKernels() map[string]vectorKernel {
	kernels := map[string]vectorKernel{}
	for name, signed := range map[string]bool{"uint": false, "int": true} {
		for width, out := range map[int]storage{4: everyOtherRow, 8: wholeRows} {
			for first := 0; first < 8; first += width {
				kernels[fmt.Sprintf("unpack_%s%d_from%d", name, width, first)] = vectorKernel{
					in: []storage{unsignedBytes, sameRow, sameRow}, out: out,
					compute: func(b *block, x []vec) vec {
						return b.times(b.minus(b.apply(opFromInteger, b.field(x[0], first, width, signed)), x[1]), x[2])
					},
				}
			}
		}
	}
	return kernels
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
