package main

import (
	"fmt"
	"strings"
)

// turnDepth is the weights of one column that a byte product takes in a turn of its loop.
const turnDepth = 8

// A byteProduct is one way of multiplying rows of bytes by a panel of them. simd.ByteProduct explains its numbers.
type byteProduct struct {
	name                string
	rows, vectors       int
	step, group, centre int
	lowest, stepsInLane int
	widens              bool
	termsPerCycle       int
	turn                func(t byteTile)
	// Each of these may be nil. start sets up constants, and the others are for sums that lie in another order until the end.
	start, clear, collect func(t byteTile)
}

// A sumTile is integer sums in the last vector registers. The first are free.
type sumTile struct {
	kernel
	rows, vectors int
}

func (t sumTile) sum(row, vector int) string { return t.top(1 + row*t.vectors + vector) }

func (t sumTile) each(visit func(row, vector int)) {
	for i := range t.rows * t.vectors {
		visit(i/t.vectors, i%t.vectors)
	}
}

func (t sumTile) clearSums() {
	t.each(func(row, vector int) { t.target.clear(t.file, t.sum(row, vector)) })
}

// A byteTile has the registers that point at its rows and its weights, and that say where a turn's steps lie in a row.
type byteTile struct {
	sumTile
	lines, offsets []string
	weights        string
}

func (t byteTile) turnBytes() int { return turnDepth * t.vectors * t.target.lanes }

// weightsAt returns the address of one of a turn's vectors of weights.
func (t byteTile) weightsAt(i int) string { return at(t.weights, i*t.vectorBytes()) }

// tileHeights lists the rows in the tiles that together cover any number.
func tileHeights(most int) []int {
	heights := []int{most}
	for _, rows := range []int{4, 2, 1} {
		if rows < most {
			heights = append(heights, rows)
		}
	}
	return heights
}

// writeByteProducts writes a kernel for each number of vectors in a panel, and lists the products for Go.
func (f *file) writeByteProducts(products ...byteProduct) {
	var list []string
	for _, p := range products {
		var names []string
		for vectors := 1; vectors <= p.vectors; vectors++ {
			names = append(names, f.kernel(fmt.Sprint(p.name, vectors*f.target.lanes), "byteArgs", p.rows*vectors, func(k kernel) { p.write(k, vectors) }))
		}
		list = append(list, fmt.Sprintf(`{
			Rows: %d, Cols: %d, Lanes: %d, Step: %d, Centre: %d, Widens: %t, TermsPerCycle: %d,
			group: %d, lowest: %d, stepsInLane: %d, tiles: []func(*byteArgs){%s},
		}`, p.rows, p.vectors*f.target.lanes, f.target.lanes, p.step, p.centre, p.widens, p.termsPerCycle,
			p.group, p.lowest, p.stepsInLane, strings.Join(names, ", ")))
	}
	fmt.Fprintf(f.declarations, "\nvar %sByteProducts = []*ByteProduct{%s}\n", f.target.name, strings.Join(list, ", "))
}

func (p byteProduct) write(k kernel, vectors int) {
	starts, left, out, steps := k.argument("rows"), k.argument("rowCount"), k.argument("sums"), k.general()
	t := byteTile{sumTile: sumTile{kernel: k, vectors: vectors}, weights: k.general()}
	for range turnDepth / p.step {
		t.offsets = append(t.offsets, k.general())
	}
	offsets := t.offsets[0] // which is free outside the turns
	if p.start != nil {
		p.start(t)
	}
	for _, t.rows = range tileHeights(p.rows) {
		k.countDown(left, t.rows, func() {
			t.lines = nil
			for row := range t.rows {
				t.lines = append(t.lines, k.argument("a"))
				k.target.addWord(k.file, at(starts, 8*row), t.lines[row])
			}
			k.advance(starts, 8*t.rows)
			k.copy(k.field("weights"), t.weights)
			k.copy(k.field("steps"), steps)
			if k.copy(k.field("offsets"), offsets); p.clear != nil {
				p.clear(t)
			} else {
				t.each(func(row, vector int) {
					k.target.loadInto(k.file, at(offsets, vector*k.vectorBytes()), t.sum(row, vector))
				})
			}
			k.op("PCALIGN $32")
			top := k.here("turn")
			for i, offset := range t.offsets {
				k.copy(at(steps, 8*i), offset)
			}
			k.prefetchAhead(t.weights, t.turnBytes())
			p.turn(t)
			k.advance(t.weights, t.turnBytes())
			k.advance(steps, 8*len(t.offsets))
			k.target.jumpUnlessAt(k.file, steps, k.field("stepsEnd"), top)
			if p.collect != nil {
				p.collect(t)
				k.copy(k.field("offsets"), offsets)
			}
			t.each(func(row, vector int) {
				k.do(func(b *block) {
					sum := pinned(t.sum(row, vector))
					if p.clear != nil {
						sum = b.apply(opAddIntegers, sum, b.loadAt(words, at(offsets, vector*k.vectorBytes())))
					}
					b.storeAt(sum, at(out, vector*k.vectorBytes()))
				})
				if vector == vectors-1 {
					k.advanceBy(out, "stride")
				}
			})
		})
	}
}
