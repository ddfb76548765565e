package main

import "math"

// A dotter adds to each lane of sum the products of its four weights with the four activations in one lane of a.
// All are signed.
type dotter func(f *file, sum, weights, a string, lane int)

func dotByInstruction(f *file, sum, weights, a string, lane int) {
	f.word(sdotByLane(lane), sum, weights, a)
}

// dotByHalves destroys V0 and V1. One of the operands must never be -128, so that two products fit 16 bits.
func dotByHalves(f *file, sum, weights, a string, lane int) {
	f.word(repeatLane(lane), v(1), a)
	f.word(multiplyLowBytes, v(0), weights, v(1))
	f.word(multiplyHighBytes, v(1), weights, v(1))
	f.word(addShortPairs, v(0), v(0), v(1))
	f.word(accumulateShortPairs, sum, v(0))
}

func writePlainNeonByteKernels(f *file) { writeDotKernels(f, dotByHalves, -math.MaxInt8, 2*neonLanes) }
func writeDotNeonByteKernels(f *file) {
	writeDotKernels(f, dotByInstruction, math.MinInt8, 8*neonLanes)
}

func writeDotKernels(f *file, dot dotter, lowest, termsPerCycle int) {
	const signs, firstRow, firstWeights = 2, 3, 7
	f.writeByteProducts(byteProduct{
		name: "bytes", rows: 4, vectors: 4, step: turnDepth, group: 4, centre: 128, lowest: lowest, termsPerCycle: termsPerCycle,
		start: func(t byteTile) { t.op("VMOVI $128, %s.B16", v(signs)) },
		turn: func(t byteTile) {
			for row := range t.rows {
				t.readStep(row, v(firstRow+row))
				t.word(neonInstructions[opXor], v(firstRow+row), v(firstRow+row), v(signs))
			}
			for i := range 2 * t.vectors {
				t.op("FMOVQ %s, %s", t.weightsAt(i), scalar(v(firstWeights+i)))
			}
			for i := range 2 * t.vectors {
				for row := range t.rows {
					dot(t.file, t.sum(row, i%t.vectors), v(firstWeights+i), v(firstRow+row), i/t.vectors)
				}
			}
		},
	})
	f.writeBlockProducts(4, func(t blockTile) bool { return t.multiplyByDots(dot) })
}

func (t byteTile) readStep(row int, register string) {
	t.op("FMOVD (%s)(%s), %s", t.lines[row], t.offsets[0], scalar(register))
}

// The matrix instructions multiply two rows by two columns. Two vectors of sums stand for the same four columns of two
// rows, until partRows has sorted them.
func (t sumTile) partRows(spare string) {
	t.each(func(row, vector int) {
		if left, right := t.sum(row, vector), t.sum(row+1, vector); row%2 == 0 {
			t.word(highHalves, spare, left, right)
			t.word(lowHalves, left, left, right)
			neon.assign(t.file, right, pinned(spare))
		}
	})
}

func writeMatrixNeonByteKernels(f *file) {
	const firstPair, firstWeights, ring = 1, 4, 4
	inPairs := func(t byteTile) sumTile { return sumTile{t.kernel, (t.rows + 1) &^ 1, t.vectors} }
	f.writeByteProducts(byteProduct{
		name: "bytes", rows: 6, vectors: 4, step: turnDepth, group: turnDepth, lowest: math.MinInt8, termsPerCycle: 16 * neonLanes,
		turn: func(t byteTile) {
			for row := 0; row < t.rows; row += 2 {
				if t.readStep(row, v(firstPair+row/2)); row+1 < t.rows {
					t.readStep(row+1, v(0))
					t.word(lowHalves, v(firstPair+row/2), v(firstPair+row/2), v(0))
				}
			}
			for i := range 2 * t.vectors {
				t.op("FMOVQ %s, %s", t.weightsAt(i), scalar(v(firstWeights+i%ring)))
				for row := 0; row < t.rows; row += 2 {
					t.word(usmmla, t.sum(row+i%2, i/2), v(firstPair+row/2), v(firstWeights+i%ring))
				}
			}
		},
		clear:   func(t byteTile) { inPairs(t).clearSums() },
		collect: func(t byteTile) { inPairs(t).partRows(v(0)) },
	})
	f.writeBlockProducts(4, func(t blockTile) bool {
		if t.rows == 1 {
			return t.multiplyByDots(dotByInstruction)
		}
		return t.multiplyByMatrices()
	})
}

// firstActivations is the register where a unit's activations start.
const firstActivations = 5

// eachEight puts a vector's signed codes for eight positions in two registers. It centres those of 8 bits.
func (t blockTile) eachEight(visit func(eighth, vector int, codes [2]string)) (isCentred bool) {
	mask, codes := v(2), [2]string{v(3), v(4)}
	t.clearSums()
	t.op("VMOVI $%d, %s.B16", map[int]int{4: 15, 8: 128}[t.bits], mask)
	for eighth := range unitDepth / 8 {
		for vector := range t.vectors {
			if t.bits == 4 {
				t.op("FMOVQ %s, %s", t.codesAt(eighth, vector), scalar(codes[0]))
				t.word(highNibbles, codes[1], codes[0])
				t.word(neonInstructions[opAnd], codes[0], codes[0], mask)
			}
			for i := 0; i < 2 && t.bits == 8; i++ {
				t.op("FMOVQ %s, %s", t.codesAt(2*eighth+i, vector), scalar(codes[i]))
				t.word(neonInstructions[opXor], codes[i], codes[i], mask)
			}
			visit(eighth, vector, codes)
		}
	}
	return t.bits == 8
}

func (t blockTile) multiplyByDots(dot dotter) (isCentred bool) {
	for i := range 2 * t.rows {
		t.op("FMOVQ %s, %s", t.activations(i/2, i%2*neonBytes), scalar(v(firstActivations+i)))
	}
	return t.eachEight(func(eighth, vector int, codes [2]string) {
		for i, weights := range codes {
			for row := range t.rows {
				dot(t.file, t.sum(row, vector), weights, v(firstActivations+2*row+eighth/2), eighth%2*2+i)
			}
		}
	})
}

func (t blockTile) multiplyByMatrices() (isCentred bool) {
	pair := func(row, eighth int) string { return v(firstActivations + 2*row + eighth) }
	for row := 0; row < t.rows; row += 2 {
		for half := range 2 {
			t.op("FMOVQ %s, %s", t.activations(row, half*neonBytes), scalar(v(0)))
			t.op("FMOVQ %s, %s", t.activations(row+1, half*neonBytes), scalar(v(1)))
			t.word(lowHalves, pair(row, 2*half), v(0), v(1))
			t.word(highHalves, pair(row, 2*half+1), v(0), v(1))
		}
	}
	isCentred = t.eachEight(func(eighth, vector int, codes [2]string) {
		for i, join := range []encoding{zipLowWords, zipHighWords} {
			t.word(join, v(i), codes[0], codes[1])
			for row := 0; row < t.rows; row += 2 {
				t.word(smmla, t.sum(row+i, vector), pair(row, eighth), v(i))
			}
		}
	})
	t.partRows(v(0))
	return isCentred
}
