package simd

import (
	"math"
	"math/bits"
	"unsafe"

	"github.com/kn/kn/internal/core/array"
	"github.com/kn/kn/internal/core/elem"
	"github.com/kn/kn/internal/core/ir"
)

// UnitDepth is the activations in a Unit.
const UnitDepth = ir.RoundedTogether

// A Unit is some neighbours in a row, rounded to 8 bits as ir.BlockMatMul says.
type Unit struct {
	codes          [UnitDepth]int8
	scale, lessSum float32 // the second is minus the sum of the codes
}

// blockKernels are for codes of 4 bits and of 8, and for one row, two, four and so on.
type blockKernels [2][]func(*blockArgs)

const mostBlockRows = 8

// A BlockGemm is a tile of rounded rows times some panels of unsigned codes. A row's result does not depend on the tile.
type BlockGemm struct {
	// Units has the first of each row, then the second of each, and so on, for whole blocks.
	Units []Unit
	Rows  int // from [Set.TileRows]
	// Codes has a word for each column at a time. Those of 4 bits must have been through [Set.DealNibbles].
	Codes                        []byte
	Bits                         int
	Panels, Blocks, UnitsInBlock int
	Scales                       []PanelRow // for each block of each panel
	// Zeros is likewise, but its panels are ZeroStride apart. If that is 0, one row serves all.
	Zeros      []PanelRow
	ZeroStride int
	Out        []float32
	OutStride  int

	args      blockArgs
	roundArgs roundArgs
	totals    [mostBlockRows + 1]PanelRow // with room to align them
}

// TileRows returns how many rows the next tile takes, when so many are left.
func (s *Set) TileRows(left int) int {
	return 1 << (min(bits.Len(uint(left)), max(1, len(s.blocks[0]))) - 1)
}

// Round stores the units of x, a step apart. The last is filled out with zeros. g only lends its memory.
func (s *Set) Round(g *BlockGemm, dst []Unit, step int, x []float32) {
	whole := len(x) / UnitDepth
	if whole > 0 {
		s.roundUnits(dst, step, x[:whole*UnitDepth], &g.roundArgs)
	}
	if rest := x[whole*UnitDepth:]; len(rest) > 0 {
		padded := elem.As[float32](elem.Bytes(g.totals[:]))[:UnitDepth]
		clear(padded[copy(padded, rest):])
		s.roundUnits(dst[whole*step:], step, padded, &g.roundArgs)
	}
}

func portableRoundUnits(dst []Unit, step int, x []float32, _ *roundArgs) {
	for i := range len(x) / UnitDepth {
		unit, values, peak := &dst[i*step], x[i*UnitDepth:][:UnitDepth], float32(ir.LeastPeak)
		for _, v := range values {
			peak = max(peak, v, -v)
		}
		unit.scale, unit.lessSum = peak/math.MaxInt8+0*peak, 0
		for j, v := range values {
			unit.codes[j] = int8(math.RoundToEven(float64(v * (math.MaxInt8 / peak))))
			unit.lessSum -= float32(unit.codes[j])
		}
	}
}

// DealNibbles reorders the codes of each word in place: the first four go to the low halves of its bytes.
func (s *Set) DealNibbles(words []byte) {
	s.accelerate("deal_nibbles", signature{dst: 4, a: 4}, 0, 0, func(dst, _, _, _ []byte) {
		for ; len(dst) >= 4; dst = dst[4:] {
			a, b, c, d := dst[0], dst[1], dst[2], dst[3]
			dst[0], dst[1], dst[2], dst[3] = a&15|c<<4, a>>4|c&0xf0, b&15|d<<4, b>>4|d&0xf0
		}
	})(words, words, nil, nil)
}

// MultiplyBlocks stores the whole panels' width of each row.
func (s *Set) MultiplyBlocks(g *BlockGemm) {
	kernels, units := s.blocks[g.Bits/8], times(g.Blocks, g.UnitsInBlock)
	if kernels == nil {
		multiplyBlocks(g)
		return
	}
	_, _, _ = g.Units[units*g.Rows-1], g.Codes[times(g.Panels, units)*g.Bits*4*CodeCols-1], g.Scales[g.Panels*g.Blocks-1]
	totals, args := unsafe.Pointer(&g.totals), &g.args
	args.units, args.codes, args.totals = &g.Units[0], unsafe.Pointer(&g.Codes[0]), unsafe.Add(totals, -uintptr(totals)%array.CacheLine)
	args.scales, args.zeros, args.zeroStep, args.zeroGap = unsafe.Pointer(&g.Scales[0]), unsafe.Pointer(&g.Zeros[0]), 0, 0
	if g.ZeroStride != 0 {
		_ = g.Zeros[times(g.Panels-1, g.ZeroStride)+g.Blocks-1]
		args.zeroStep, args.zeroGap = panelRowBytes, (g.ZeroStride-g.Blocks)*panelRowBytes
	}
	args.out, args.outStride = within(elem.Bytes(g.Out), 0, times(g.Rows-1, g.OutStride)+g.Panels*CodeCols), 4*g.OutStride
	args.panels, args.blocks, args.unitsInBlock, args.centre = g.Panels, g.Blocks, g.UnitsInBlock, 128
	kernels[bits.TrailingZeros(uint(g.Rows))](args)
}

func multiplyBlocks(g *BlockGemm) {
	for tile := range g.Panels * g.Rows {
		var totals PanelRow
		panel, row, units := tile/g.Rows, tile%g.Rows, g.Blocks*g.UnitsInBlock
		words := elem.As[[CodeCols][4]byte](g.Codes)[panel*units*g.Bits:]
		for i := range units {
			var sums [CodeCols]int32
			unit, block := &g.Units[i*g.Rows+row], i/g.UnitsInBlock
			for step := range UnitDepth / 4 {
				a, shift, mask := (*[4]int8)(unit.codes[4*step:]), step*g.Bits%8, byte(1<<g.Bits-1)
				for col, word := range &words[step*g.Bits/8] {
					term := func(k int) int32 { return int32(a[k]) * int32(word[k]>>shift&mask) }
					sums[col] += term(0) + term(1) + term(2) + term(3)
				}
			}
			words = words[g.Bits:]
			for col, zero := range &g.Zeros[panel*g.ZeroStride+block*min(1, g.ZeroStride)] {
				totals[col] += (float32(sums[col]) + zero*unit.lessSum) * g.Scales[panel*g.Blocks+block][col] * unit.scale
			}
		}
		copy(g.Out[row*g.OutStride+panel*CodeCols:][:CodeCols], totals[:])
	}
}
