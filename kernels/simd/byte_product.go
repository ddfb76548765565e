package simd

import (
	"math"
	"unsafe"
)

// A ByteProduct multiplies rows of unsigned bytes by panels of signed ones, exactly. Its sums wrap at 32 bits.
//
// The kernel goes through a row in steps, each of which has its own offset. That serves a convolution's taps, and also
// weights that the kernel cannot take whole: what is left of those gets further steps, at the same offsets.
type ByteProduct struct {
	Rows, Cols int // of the tile that stays in registers; Cols is a whole panel
	Lanes      int // a last panel has a multiple of this many columns
	Step       int // the neighbouring elements of a row that one step reads
	Centre     int // is taken from each of them
	// Widens asks for the bytes of the rows as int16s.
	Widens        bool
	TermsPerCycle int

	group  int // the neighbours in depth that lie together in a panel
	lowest int // of the weights
	// stepsInLane, unless 0, is the steps that each add a pair of products to a lane of 16 bits before that is widened.
	stepsInLane int
	tiles       []func(*byteArgs) // for one vector of columns, for two, and so on; or none for Go
}

// turnDepth is the weights of one column that a kernel takes at a time: one step or two.
const turnDepth = 8

var portableByteProduct = &ByteProduct{Rows: 1, Cols: 16, Lanes: 4, Step: turnDepth, TermsPerCycle: 1, group: turnDepth, lowest: math.MinInt8}

// ByteProducts lists the kernels, the fastest first. Any but the last may need too many further steps to be worth it.
func (s *Set) ByteProducts() []*ByteProduct { return s.bytes }

// A BytePanel is the weights of some columns, packed for one ByteProduct.
type BytePanel struct {
	Weights []byte
	// Repeats has, for each step after the row's own, the number of the one whose elements it reads again.
	Repeats []int32
	Cols    int
}

// Pack takes weights from -255 to 255, as a dense matrix of whole steps by a multiple of Lanes columns. It destroys them,
// and appends to them. The panel's Weights are appended to packed.
func (p *ByteProduct) Pack(packed []byte, weights []int16, cols int) BytePanel {
	panel, stepSize := BytePanel{Cols: cols}, p.Step*cols
	own := len(weights) / stepSize
	for first := 0; first < len(weights); first += turnDepth * cols {
		if len(weights)-first < turnDepth*cols {
			weights, panel.Repeats = append(weights, make([]int16, stepSize)...), append(panel.Repeats, 0)
		}
		packed = append(packed, make([]byte, turnDepth*cols)...)
		left := p.packTurn(packed[len(packed)-turnDepth*cols:], weights[first:][:turnDepth*cols], cols)
		for i := range turnDepth / p.Step {
			if left>>(i*p.Step)&(1<<p.Step-1) == 0 {
				continue
			}
			step := first/stepSize + i
			weights = append(weights, weights[step*stepSize:][:stepSize]...)
			if step >= own {
				step = int(panel.Repeats[step-own])
			}
			panel.Repeats = append(panel.Repeats, int32(step))
		}
	}
	panel.Weights = packed
	return panel
}

// packTurn moves as much of each weight as the kernel can take. It returns a bit for each row that has some left.
func (p *ByteProduct) packTurn(packed []byte, weights []int16, cols int) (left uint) {
	const mostCols = 64
	var above, below [2][mostCols]int16 // what each lane has used of its headroom
	headroom, lowest := int16(math.MaxInt16), int16(p.lowest)
	if p.stepsInLane > 0 {
		headroom = math.MaxInt16 / math.MaxUint8
	}
	for k := range turnDepth {
		if k == turnDepth/2 && p.stepsInLane == 1 {
			above, below = [2][mostCols]int16{}, [2][mostCols]int16{}
		}
		row, to := weights[k*cols:][:cols], packed[k/p.group*p.group*cols+k%p.group:]
		above, below, group := above[k/2%2][:cols], below[k/2%2][:cols], p.group
		var rest int16
		for col, weight := range row {
			taken := max(min(weight, math.MaxInt8, headroom-above[col]), lowest, below[col]-headroom)
			sign := taken >> 15
			above[col], below[col] = above[col]+taken&^sign, below[col]-taken&sign
			to[col*group], row[col], rest = byte(taken), weight-taken, rest|(weight-taken)
		}
		if rest != 0 {
			left |= 1 << k
		}
	}
	return left
}

// A ByteGemm is some rows times some panels.
type ByteGemm struct {
	A    []byte
	Rows []int // where each row starts in A, in bytes; at least one
	// Steps has the offsets of a row's own steps in bytes, and room after them for any panel's repeats.
	Steps  []int
	Panels []BytePanel
	// Sums gets the panels' columns side by side, each plus its offset.
	Sums, Offsets []int32
	Stride        int

	args byteArgs
}

// Multiply stores the sums of a product.
func (p *ByteProduct) Multiply(g *ByteGemm) {
	if p.tiles == nil {
		multiplyBytes(g)
		return
	}
	reach, allBits := p.Step, 0
	if p.Widens {
		reach *= 2
	}
	for _, list := range [2][]int{g.Rows, g.Steps} {
		highest := list[0]
		for _, offset := range list {
			highest, allBits = max(highest, offset), allBits|offset
		}
		reach += highest
	}
	if uint(allBits) >= far || reach > len(g.A) {
		panic(outside)
	}
	args, sums, offsets := &g.args, g.Sums, g.Offsets
	*args = byteArgs{a: unsafe.Pointer(&g.A[0]), rows: &g.Rows[0], steps: &g.Steps[0], rowCount: len(g.Rows), stride: 4 * g.Stride}
	for i := range g.Panels {
		panel := &g.Panels[i]
		steps := g.stepsOf(panel)
		if len(steps)*p.Step%turnDepth != 0 || len(steps)*p.Step*panel.Cols != len(panel.Weights) || panel.Cols%p.Lanes != 0 ||
			times(len(g.Rows)-1, g.Stride)+panel.Cols > len(sums) {
			panic(outside)
		}
		args.weights, args.sums = unsafe.Pointer(&panel.Weights[0]), unsafe.Pointer(&sums[0])
		args.offsets, offsets = unsafe.Pointer(&offsets[0]), offsets[:len(offsets):len(offsets)][panel.Cols:]
		args.stepsEnd = uintptr(unsafe.Pointer(args.steps)) + uintptr(len(steps))*unsafe.Sizeof(steps[0])
		p.tiles[panel.Cols/p.Lanes-1](args)
		sums = sums[panel.Cols:]
	}
}

func (g *ByteGemm) stepsOf(panel *BytePanel) []int {
	steps := g.Steps[:len(g.Steps)+len(panel.Repeats)]
	for i, step := range panel.Repeats {
		steps[len(g.Steps)+i] = g.Steps[step]
	}
	return steps
}

func multiplyBytes(g *ByteGemm) {
	first := 0
	for i := range g.Panels {
		panel := &g.Panels[i]
		steps := g.stepsOf(panel)
		for row, start := range g.Rows {
			sums, weights := g.Sums[row*g.Stride+first:][:panel.Cols], panel.Weights
			copy(sums, g.Offsets[first:])
			for _, offset := range steps {
				a := (*[turnDepth]byte)(g.A[start+offset:])
				for col := range sums {
					w := (*[turnDepth]byte)(weights[col*turnDepth:])
					term := func(k int) int32 { return int32(a[k]) * int32(int8(w[k])) }
					sums[col] += term(0) + term(1) + term(2) + term(3) + term(4) + term(5) + term(6) + term(7)
				}
				weights = weights[turnDepth*len(sums):]
			}
		}
		first += panel.Cols
	}
}
