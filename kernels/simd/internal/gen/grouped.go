package main

import "fmt"

// The grouped kernels are windows whose channels mix within groups of 4, 8 or 16. A vector of the input has four
// channels in each half. Each of four sums takes their products for the outputs that lie 0, 1, 2 and 3 places on, and is
// turned into place only at the end, so nothing is broadcast and no lane is idle.

func writeGroupedKernels(f *file) {
	for _, width := range []int{4, 8, 16} {
		f.kernel(fmt.Sprint("groups_of", width), "windowArgs", 0, func(k kernel) { writeGrouped(k, width) })
	}
}

func writeGrouped(k kernel, width int) {
	const turns, mostPixels = 4, 3
	in, out, weights, bias, channels := k.argument("in"), k.argument("out"), k.argument("weights"), k.argument("bias"), k.argument("channels")
	inStep, from, to, left, tap, x, w, end := k.argument("inStep"), k.general(), k.general(), k.general(), k.general(), k.general(), k.general(), k.argument("taps")
	k.advanceBy(end, "tapsEnd")
	sum := func(pixel, turn int) string { return k.v(pixel*turns + turn) }
	tile := func(pixels int) {
		for i := range pixels * turns {
			k.clear(k.v(i))
		}
		k.copy(k.field("taps"), tap)
		top := k.here("tap")
		k.op("MOVQ Tap_In(%s), %s", tap, x)
		k.op("LEAQ (%s)(%s*4), %[2]s", from, x)
		k.op("IMUL3Q $%d, Tap_Weight(%s), %s", 4*width, tap, w)
		k.op("ADDQ %s, %s", weights, w)
		for quad := range width / turns {
			for pixel := range pixels {
				load := map[bool]string{true: "VMOVUPS", false: "VBROADCASTF128"}[width == turns]
				k.op("%s %d%s, %s", load, 4*turns*quad, strided(x, pixel, [3]string{inStep}), k.top(2+pixel))
			}
			for turn := range turns {
				k.load(at(w, (quad*turns+turn)*k.vectorBytes()), k.top(1), "")
				for pixel := range pixels {
					k.compute("VFMADD231PS", k.top(1), k.top(2+pixel), sum(pixel, turn))
				}
			}
		}
		k.op("ADDQ $Tap__size, %s", tap)
		k.op("CMPQ %s, %s", tap, end)
		k.op("JNE %s", top)
		k.op("VBROADCASTSS %s, %s", k.field("lo"), k.top(1))
		k.op("VBROADCASTSS %s, %s", k.field("hi"), k.top(2))
		for pixel := range pixels {
			for turn, order := range []int{0x93, 0x4e, 0x39} {
				k.op("VPERMILPS $%#x, %s, %[2]s", order, sum(pixel, turn+1))
				k.compute("VADDPS", sum(pixel, turn+1), sum(pixel, 0), sum(pixel, 0))
			}
			k.compute("VADDPS", at(bias, 0), sum(pixel, 0), sum(pixel, 0))
			k.clamp(sum(pixel, 0), k.top(1), k.top(2))
			k.store(sum(pixel, 0), at(to, 0), "")
			k.advanceBy(to, "outStep")
			k.op("ADDQ %s, %s", inStep, from)
		}
	}
	together := max(width, k.target.lanes)
	k.countDown(channels, together, func() {
		for range together / k.target.lanes {
			k.copy(in, from)
			k.copy(out, to)
			k.copy(k.field("pixels"), left)
			for pixels := mostPixels; pixels > 0; pixels-- {
				k.countDown(left, pixels, func() { tile(pixels) })
			}
			k.advance(out, k.vectorBytes())
			k.advance(bias, k.vectorBytes())
			k.advance(weights, width*k.vectorBytes())
		}
		k.advance(in, 4*together)
	})
}
