package cpu

import (
	"crypto/sha256"
	"fmt"
	"math"
	"weak"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/core/array"
	"github.com/kn/kn/internal/core/elem"
	"github.com/kn/kn/internal/core/ir"
	"github.com/kn/kn/kernels"
	"github.com/kn/kn/kernels/simd"
)

// A byteLayout is how the summed axis of an ir.ByteProduct is cut into runs, each of which lies in one piece in the
// input and is padded to whole steps.
type byteLayout struct {
	groups, cols   int // the second is of one group
	channels, taps int // a matmul has one tap
	tapsInRun      int
}

func newByteLayout(op ir.ByteProduct, weights []int, step int) byteLayout {
	if op.Groups == 0 {
		return byteLayout{groups: 1, cols: weights[1], channels: weights[0], taps: 1, tapsInRun: 1}
	}
	l := byteLayout{groups: op.Groups, cols: weights[0] / op.Groups, channels: weights[1], taps: op.Window.Taps(), tapsInRun: 1}
	if last := len(op.Window.Kernel) - 1; l.channels%step != 0 && op.Groups == 1 && op.Window.Dilations[last] == 1 {
		l.tapsInRun = op.Window.Kernel[last]
	}
	return l
}

func (l byteLayout) runs() int             { return l.taps / l.tapsInRun }
func (l byteLayout) runDepth(step int) int { return roundUp(l.tapsInRun*l.channels, step) }

// byteWeights are those of an ir.ByteProduct, less their zero points, packed for one kernel.
type byteWeights struct {
	*simd.ByteProduct
	byteLayout
	panels      []simd.BytePanel // of one group after another
	columnSums  []int32
	mostRepeats int
	bytes       int
}

// centredWeights is a matrix of columns by channels by taps.
type centredWeights struct {
	array.Array
	zeros []int64
}

// withCentred gives use a step's weights, which it must not keep.
func (p *program) withCentred(s *kernels.Step, zeros []int64, use func(*centredWeights)) error {
	return ir.Try(func() {
		p.spares.with(s.Args[ir.ByteWeights], func(a array.Array) {
			if s.Op.(ir.ByteProduct).Groups == 0 {
				a = a.Permute([]int{1, 0})
			}
			use(&centredWeights{a, zeros})
		})
	})
}

// readTap stores the weights of one tap as a matrix of channels by the given columns, and adds them to the columns' sums.
func (c *centredWeights) readTap(dst []int16, stride, tap, first int, sums []int32) {
	flip, start := byte(0), c.Offset+tapOffset(c.Array, tap)
	if c.DType == dtype.I8 {
		flip = 0x80
	}
	for col := range sums {
		at, zero, step, sum := start+(first+col)*c.Strides[0], int16(c.zeros[first+col])+int16(flip), c.Strides[1], int32(0)
		for to, end := col, c.Dims[1]*stride; to < end; to, at = to+stride, at+step {
			weight := int16(c.Data[at]^flip) - zero
			dst[to], sum = weight, sum+int32(weight)
		}
		sums[col] += sum
	}
}

// weightKeyOf returns the zero points of a step's weights, and the key of those weights in a format.
func weightKeyOf(s *kernels.Step, format ...any) (zeros []int64, key weightKey) {
	zeros, v := ir.Must(array.Values[int64](ir.Must(s.Args[ir.ByteWeightZeros].Load()))), s.Args[ir.ByteWeights]
	view, _ := v.Fixed(nil)
	digest := sha256.Sum256(elem.Bytes(zeros))
	return zeros, weightKey{weak.Make(v.Buffer.Data), fmt.Sprint(format, digest, view.Offset, view.Dims, view.Strides)}
}

func (p *program) prepareByteWeights(op ir.ByteProduct, s *kernels.Step) *byteWeights {
	dims, _ := s.Args[ir.ByteWeights].Shape.Ints()
	choices := p.simd.ByteProducts()
	layout := newByteLayout(op, dims, choices[0].Step)
	zeros, key := weightKeyOf(s, "bytes", layout)
	plain := layout.plainBytes(choices[0])
	ir.Must(0, p.owner.Claim(&p.held, key, plain))
	weights := ir.Must(p.byteWeights.Acquire(&p.held, key, func() (weights *byteWeights, err error) {
		err = p.withCentred(s, zeros, func(centred *centredWeights) {
			for i := 0; weights == nil; i++ {
				limit := math.MaxInt
				if i+1 < len(choices) { // beyond this, the next is as fast
					limit = plain / choices[i+1].TermsPerCycle * choices[i].TermsPerCycle
				}
				weights = layout.pack(choices[i], centred, limit)
			}
		})
		return weights, err
	}, nil))
	key.format += " repeated"
	ir.Must(0, p.owner.Claim(&p.held, key, max(0, weights.bytes-plain)))
	return weights
}

// plainBytes returns the size of the panels if no step is repeated.
func (l byteLayout) plainBytes(kernel *simd.ByteProduct) int {
	depth := roundUp(l.runs()*l.runDepth(kernel.Step), 2*kernel.Step)
	return ir.Must(array.ByteSize(dtype.I8, []int{l.groups, roundUp(l.cols, kernel.Lanes), depth}))
}

// pack returns nil if the panels would take more than so many bytes.
func (l byteLayout) pack(kernel *simd.ByteProduct, from *centredWeights, limit int) *byteWeights {
	w := &byteWeights{ByteProduct: kernel, byteLayout: l, columnSums: make([]int32, l.groups*l.cols)}
	runDepth, left := l.runDepth(kernel.Step), l.plainBytes(kernel)
	matrix := make([]int16, 2*l.runs()*runDepth*kernel.Cols) // with room for repeats
	var packed, free []byte
	for first := 0; first < len(w.columnSums); {
		cols := min(kernel.Cols, l.cols-first%l.cols)
		width := roundUp(cols, kernel.Lanes)
		own := matrix[:l.runs()*runDepth*width]
		clear(own)
		for tap := range l.taps {
			from.readTap(own[(tap/l.tapsInRun*runDepth+tap%l.tapsInRun*l.channels)*width:], width, tap, first, w.columnSums[first:first+cols])
		}
		panel := kernel.Pack(packed[:0], own, width)
		if packed, w.bytes = panel.Weights, w.bytes+len(panel.Weights); w.bytes-len(own)+left > limit {
			return nil
		}
		// The panels follow each other in memory, in as few pieces as their unknown sizes allow.
		if len(free) < len(packed) {
			free = ir.Must(array.Allocate(max(left, len(packed))))
		}
		panel.Weights, free, left = append(free[:0], packed...), free[len(packed):], left-len(own)
		w.panels, w.mostRepeats, first = append(w.panels, panel), max(w.mostRepeats, len(panel.Repeats)), first+cols
	}
	return w
}
