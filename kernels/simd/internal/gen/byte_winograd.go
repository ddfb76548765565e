package main

// These are the transforms of Winograd's F(2x2, 3x3) on integers. Each does a run of tiles along a line.

// then records an instruction on general registers, in its place among a block's steps.
func (b *block) then(write func()) {
	b.add(&step{inMemory: -1, write: func(*file, string, []string) { write() }})
}

// A cursor is a register that takes a step after each use.
type cursor struct {
	kernel
	register, step string
}

func (c cursor) moveTo(b *block, from string) { b.then(func() { c.copy(from, c.register) }) }

func (c cursor) load(b *block, s storage) vec {
	defer b.then(func() { c.target.addWord(c.file, c.step, c.register) })
	return b.loadAt(s, at(c.register, 0))
}

func (c cursor) store(b *block, x vec) {
	b.storeAt(x, at(c.register, 0))
	b.then(func() { c.target.addWord(c.file, c.step, c.register) })
}

// eachTileAndVector runs body with the registers of the image and the points at each vector of each tile.
func (k kernel) eachTileAndVector(imageBytes int, startTile func(), body func(image string, pixels, point cursor)) {
	firstPixel, firstPoint, image, points := k.argument("image"), k.argument("points"), k.general(), k.general()
	pixels, point := cursor{k, k.general(), k.argument("pixelBytes")}, cursor{k, k.general(), k.argument("pointBytes")}
	k.repeat("tiles", func() {
		startTile()
		k.copy(firstPixel, image)
		k.copy(firstPoint, points)
		k.repeat("vectors", func() {
			k.copy(points, point.register)
			body(image, pixels, point)
			k.advance(image, imageBytes)
			k.advance(points, k.vectorBytes())
		})
		k.advanceBy(firstPixel, "pixelBytes")
		k.advanceBy(firstPixel, "pixelBytes")
		k.copy(points, firstPoint)
	})
}

func writeByteWinogradKernels(f *file) {
	f.kernel("byte_winograd_input", "byteTileArgs", 0, func(k kernel) {
		k.eachTileAndVector(k.vectorBytes()/2, func() {}, func(image string, pixels, point cursor) {
			k.do(func(b *block) {
				line := func(y int) (x [4]vec) {
					pixels.moveTo(b, image)
					for range y {
						b.then(func() { k.advanceBy(pixels.register, "lineBytes") })
					}
					for i := range x {
						x[i] = pixels.load(b, unsignedPairs)
					}
					return x
				}
				combine := func(op operation, upper, lower [4]vec) {
					var x [4]vec
					for i := range x {
						x[i] = b.apply(op, upper[i], lower[i])
					}
					point.store(b, b.apply(opSubtractShorts, x[0], x[2]))
					point.store(b, b.apply(opAddShorts, x[1], x[2]))
					point.store(b, b.apply(opSubtractShorts, x[2], x[1]))
					point.store(b, b.apply(opSubtractShorts, x[1], x[3]))
				}
				third := line(2)
				combine(opSubtractShorts, line(0), third)
				second := line(1)
				combine(opAddShorts, second, third)
				combine(opSubtractShorts, third, second)
				combine(opSubtractShorts, second, line(3))
			})
		})
	})
	f.kernel("byte_winograd_output", "byteTileArgs", 0, func(k kernel) {
		offsets := k.general()
		k.eachTileAndVector(k.vectorBytes(), func() { k.copy(k.field("offsets"), offsets) }, func(image string, pixels, point cursor) {
			defer k.advance(offsets, k.vectorBytes())
			k.do(func(b *block) {
				reduce := func(m [4]vec) [2]vec {
					return [2]vec{
						b.apply(opAddIntegers, b.apply(opAddIntegers, m[0], m[1]), m[2]),
						b.apply(opSubtractIntegers, b.apply(opSubtractIntegers, m[1], m[2]), m[3]),
					}
				}
				var columns [2][4]vec
				for y := range 4 {
					pair := reduce([4]vec{point.load(b, words), point.load(b, words), point.load(b, words), point.load(b, words)})
					columns[0][y], columns[1][y] = pair[0], pair[1]
				}
				left, right := reduce(columns[0]), reduce(columns[1])
				offset := b.apply(opSubtractIntegers, b.loadAt(words, at(offsets, 0)), bits(signBit>>2))
				for y := range 2 {
					if pixels.moveTo(b, image); y > 0 {
						b.then(func() { k.advanceBy(pixels.register, "lineBytes") })
					}
					for _, x := range []vec{left[y], right[y]} {
						// The filters were doubled on each axis. With its top bit flipped, a sum shifts as one without a sign.
						pixels.store(b, b.apply(opAddIntegers, b.shiftRight(b.negate(x), 2), offset))
					}
				}
			})
		})
	})
}
