package main

import (
	"math"
)

func (t byteTile) broadcastStep(row, step, offset int, register string) {
	t.op("VBROADCASTSS %d(%s)(%s*1), %s", offset, t.lines[row], t.offsets[step], register)
}

func writeX86ByteKernels(f *file) {
	vectors := f.target.registerCount / 8
	// VPMADDUBSW's results for two steps are added in 16 bits, which saves a quarter of the multiplier's work.
	narrow := byteProduct{
		name: "small_bytes", rows: 4, vectors: vectors, step: 4, group: 4, lowest: math.MinInt8, stepsInLane: 2,
		termsPerCycle: 9 * f.target.lanes / 2,
		start:         func(t byteTile) { t.target.assign(t.file, t.v(0), bits(0x00010001)) },
		turn: func(t byteTile) {
			ones, a, products := t.v(0), [2]string{t.v(1), t.v(2)}, [2]string{t.v(3), t.v(4)}
			weights := make([]string, 2*t.vectors)
			for i := range weights {
				if weights[i] = t.weightsAt(i); 5+i+t.rows*t.vectors < t.target.registerCount && t.rows > 1 {
					t.load(weights[i], t.v(5+i), "")
					weights[i] = t.v(5 + i)
				}
			}
			t.each(func(row, vector int) {
				for step := range a {
					if vector == 0 {
						t.broadcastStep(row, step, 0, a[step])
					}
					t.compute("VPMADDUBSW", weights[step*t.vectors+vector], a[step], products[step])
				}
				t.compute("VPADDW", products[1], products[0], products[0])
				t.compute("VPMADDWD", ones, products[0], products[0])
				t.compute("VPADDD", products[0], t.sum(row, vector), t.sum(row, vector))
			})
		},
	}
	plain := narrow
	plain.name, plain.stepsInLane, plain.termsPerCycle = "bytes", 1, 15*f.target.lanes/4
	plain.turn = func(t byteTile) {
		ones, a, product := t.v(0), t.v(1), t.v(2)
		for step := range t.offsets {
			for vector := range t.vectors {
				t.load(t.weightsAt(step*t.vectors+vector), t.v(3+vector), "")
			}
			t.each(func(row, vector int) {
				if vector == 0 {
					t.broadcastStep(row, step, 0, a)
				}
				t.compute("VPMADDUBSW", t.v(3+vector), a, product)
				t.compute("VPMADDWD", ones, product, product)
				t.compute("VPADDD", product, t.sum(row, vector), t.sum(row, vector))
			})
		}
	}
	wide := byteProduct{
		name: "widened_bytes", rows: 6, vectors: vectors, step: 4, group: 2, lowest: math.MinInt8, widens: true,
		termsPerCycle: 11 * f.target.lanes / 4,
		turn: func(t byteTile) {
			for pair := range turnDepth / 2 {
				for vector := range t.vectors {
					t.op("VPMOVSXBW %s, %s", at(t.weights, (pair*t.vectors+vector)*t.vectorBytes()/2), t.v(2+vector))
				}
				t.each(func(row, vector int) {
					if vector == 0 {
						t.broadcastStep(row, pair/2, 4*(pair%2), t.v(0))
					}
					t.compute("VPMADDWD", t.v(2+vector), t.v(0), t.v(1))
					t.compute("VPADDD", t.v(1), t.sum(row, vector), t.sum(row, vector))
				})
			}
		},
	}
	f.writeByteProducts(narrow, plain, wide)
	f.writeBlockProducts(f.target.lanes/2, func(t blockTile) bool {
		if t.bits == 8 {
			return t.multiplyBytes()
		}
		t.multiplyNibbles()
		return false
	})
}

func writeVNNIByteKernels(f *file) {
	f.writeByteProducts(byteProduct{
		name: "bytes", rows: 6, vectors: 4, step: 4, group: 4, lowest: math.MinInt8, termsPerCycle: 8 * f.target.lanes,
		turn: func(t byteTile) {
			for step := range t.offsets {
				for vector := range t.vectors {
					t.load(t.weightsAt(step*t.vectors+vector), t.v(1+vector), "")
				}
				t.each(func(row, vector int) {
					if vector == 0 {
						t.broadcastStep(row, step, 0, t.v(0))
					}
					t.compute("VPDPBUSD", t.v(1+vector), t.v(0), t.sum(row, vector))
				})
			}
		},
	})
	f.writeBlockProducts(f.target.lanes/2, func(t blockTile) bool {
		t.clearSums()
		t.eachStep(func(step int, codes []string) {
			for row := range t.rows {
				t.op("VPDPBUSD.BCST %s, %s, %s", t.activations(row, 4*step), codes[0], t.sum(row, 0))
			}
		})
		return false
	})
}

// eachStep puts the unsigned codes of each four positions in registers. It leaves the first two registers alone.
func (t blockTile) eachStep(visit func(step int, codes []string)) {
	mask, codes := t.v(2), make([]string, t.vectors)
	if t.bits == 4 {
		t.target.assign(t.file, mask, bits(0x0f0f0f0f))
	}
	for step := range unitDepth / 4 {
		for vector := range codes {
			codes[vector] = t.v(3 + vector)
			switch packed := t.v(3 + t.vectors + vector); {
			case t.bits == 8:
				t.load(t.codesAt(step, vector), codes[vector], "")
			case step%2 == 0:
				t.load(t.codesAt(step/2, vector), packed, "")
				t.compute("VANDPS", mask, packed, codes[vector])
			default:
				t.compute("VPSRLW $4,", packed, packed)
				t.compute("VANDPS", mask, packed, codes[vector])
			}
		}
		visit(step, codes)
	}
}

// multiplyNibbles sums a whole unit in 16 bits: a lane gets 16 products, of at most 15 times 127.
func (t blockTile) multiplyNibbles() {
	a, product := t.v(0), t.v(1)
	t.eachStep(func(step int, codes []string) {
		t.each(func(row, vector int) {
			if vector == 0 {
				t.op("VBROADCASTSS %s, %s", t.activations(row, 4*step), a)
			}
			if sum := t.sum(row, vector); step == 0 {
				t.compute("VPMADDUBSW", a, codes[vector], sum)
			} else {
				t.compute("VPMADDUBSW", a, codes[vector], product)
				t.compute("VPADDW", product, sum, sum)
			}
		})
	})
	t.target.assign(t.file, a, bits(0x00010001))
	t.each(func(row, vector int) { t.compute("VPMADDWD", a, t.sum(row, vector), t.sum(row, vector)) })
}

// multiplyBytes keeps pairs of products with 8-bit codes within 16 bits. With AVX2 it centres the codes and gives
// their signs to the activations. AVX-512 has no instruction for that, and takes the two nibbles apart.
func (t blockTile) multiplyBytes() (isCentred bool) {
	a, product, ones := t.v(0), t.v(1), t.v(2)
	t.target.assign(t.file, ones, bits(0x00010001))
	t.clearSums()
	add := func(codes, activations, factor, sum string) {
		t.compute("VPMADDUBSW", activations, codes, product)
		t.compute("VPMADDWD", factor, product, product)
		t.compute("VPADDD", product, sum, sum)
	}
	sixteens, other := t.v(7), func(vector int) string { return t.v(3 + t.vectors + vector) }
	if t.target.isEVEX() {
		t.target.assign(t.file, sixteens, bits(0x00100010))
	}
	t.eachStep(func(step int, codes []string) {
		for vector, code := range codes {
			if t.target.isEVEX() {
				t.compute("VPSRLW $4,", code, other(vector))
				for _, nibbles := range []string{code, other(vector)} {
					t.compute("VANDPD", t.place(bits(0x0f0f0f0f)), nibbles, nibbles)
				}
			} else {
				t.compute("VXORPS", t.place(bits(0x80808080)), code, code)
				t.compute("VPABSB", code, other(vector))
			}
		}
		t.each(func(row, vector int) {
			if vector == 0 {
				t.op("VBROADCASTSS %s, %s", t.activations(row, 4*step), a)
			}
			if t.target.isEVEX() {
				add(codes[vector], a, ones, t.sum(row, vector))
				add(other(vector), a, sixteens, t.sum(row, vector))
			} else {
				t.compute("VPSIGNB", codes[vector], a, product)
				add(other(vector), product, ones, t.sum(row, vector))
			}
		})
	})
	return !t.target.isEVEX()
}
