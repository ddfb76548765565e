package cpu

import (
	"fmt"
	"slices"
	"unsafe"

	"github.com/kn/kn/internal/core/array"
	"github.com/kn/kn/internal/core/elem"
	"github.com/kn/kn/internal/core/ir"
	"github.com/kn/kn/kernels"
	"github.com/kn/kn/kernels/simd"
)

// A convolution is a product whose rows are the windows of a channels-last image, read where they lie.
// Its depth runs over blocks of input channels, then the taps, then the channels of the block.
const channelBlock = 64

// pixelAxes returns the batch and spatial axes of an image.
func pixelAxes(rank int) []int { return kernels.ChannelsLast(rank)[:rank-1] }

func (p *program) prepareConv(op ir.Conv, s *kernels.Step) kernel {
	kernel := p.productKernel(s)
	weights := p.prepareWeights(packedView(s), kernel.pairing(1), filterPacking{p.simd, kernel.Geometry, op.Groups})
	gains := p.prepareGains(s, kernel, weights)
	epilogue := p.splitEpilogue(s, 1, biasFinish|residualFinish|clampFinish)
	rowAxes := pixelAxes(s.Out.Rank())
	return func(b *binder) {
		x, out := b.paired(b.resolve(s.Args[0]), kernel.pairing(1)), b.resolveHead(s)
		axes := op.Window.Axes(x.Dims[2:], b.Sizes)
		packed, bound := weights(b), b.bindEpilogue(epilogue, out, rowAxes)
		if b.takesWinograd(s) {
			b.addWinograd(kernel, axes, x, packed, gains(b, packed), out, bound)
			return
		}
		x = b.padded(x, axes)
		channels, outRows := x.Dims[1]/op.Groups, newNest(rowAxes, out)
		b.needTable(ceilDiv(channels, channelBlock)*op.Window.Taps(), 4*int(unsafe.Sizeof(simd.Segment{}))) // with their blocks
		windows := tensor{Array: array.Array{Offset: x.Offset, Dims: out.Dims, Strides: slices.Clone(x.Strides)}}
		for i, axis := range axes {
			windows.Strides[2+i] *= axis.Stride
		}
		b.addProduct(&product{
			productKernel: kernel, in: x.memory, rowStarts: newNest(rowAxes, windows), segments: tapSegments(op.Window, x, channels), groupStep: channels,
			weights: packed, out: out, outStride: outRows.step(0),
			batches: 1, rows: outRows.count(), groups: op.Groups, cols: out.Dims[1] / op.Groups, epilogue: bound,
		})
	}
}

// padded returns an image that has the padding in it, stride 1 on its channels and no negative strides.
// It adds tasks to make such a copy unless x is one.
func (b *binder) padded(x tensor, axes []ir.WindowAxis) tensor {
	dims := paddedDims(x, axes)
	if slices.Equal(dims, x.Dims) && (x.Strides[1] == 1 || x.Dims[1] == 1) && slices.Min(x.Strides) >= 0 {
		return x
	}
	whole := b.temporary(x.DType, dims, 1)
	b.addPadding(whole, x, axes, constantOf(elem.Scalar{DType: x.DType}))
	return whole
}

func paddedDims(x tensor, axes []ir.WindowAxis) []int {
	dims := slices.Clone(x.Dims)
	for i, axis := range axes {
		dims[2+i] += axis.Before + axis.After
	}
	return dims
}

// addPadding adds the tasks that copy x into the middle of whole, and a scalar all around it.
func (b *binder) addPadding(whole, x tensor, axes []ir.WindowAxis, value tensor) {
	inner := whole
	for i, axis := range axes {
		for _, slab := range [][2]int{{0, axis.Before}, {axis.Before + axis.Size, axis.After}} {
			border := inner.Slice(2+i, slab[0], slab[1], 1)
			b.addCopy(tensor{border, whole.memory}, tensor{value.Broadcast(border.Dims), value.memory})
		}
		inner.Array = inner.Slice(2+i, axis.Before, axis.Size, 1)
	}
	b.addCopy(inner, x)
}

// tapSegments returns the segments of one window of x, joining those that touch.
func tapSegments(w ir.Window, x tensor, channels int) []simd.Segment {
	segments := []simd.Segment{{}}
	tap := make([]int, len(w.Kernel))
	for first := 0; first < channels; first += channelBlock {
		for more := true; more; more = array.Next(tap, w.Kernel) {
			s := simd.Segment{Offset: first, Len: min(channelBlock, channels-first)}
			for i, position := range tap {
				s.Offset += position * w.Dilations[i] * x.Strides[2+i]
			}
			if last := &segments[len(segments)-1]; last.Offset+last.Len == s.Offset {
				last.Len += s.Len
			} else {
				segments = append(segments, s)
			}
		}
	}
	return segments
}

// filterPacking packs filters [out, in, kernel...] as the panels of each group. A piece is one panel.
type filterPacking struct {
	simd *simd.Set
	simd.Geometry
	groups int
}

func (f filterPacking) String() string {
	return fmt.Sprint("filters in groups of ", f.groups, " and panels of ", f.Panel)
}

func (f filterPacking) measure(src array.Array) (bytes, pieces int) {
	pieces = f.groups * f.Panels(src.Dims[0]/f.groups)
	return ir.Must(array.ByteSize(src.DType, []int{pieces, array.Count(src.Dims[1:]), f.Panel})), pieces
}

func (f filterPacking) pack(dst []byte, src array.Array, piece int) {
	filters, channels, taps, width := src.Dims[0]/f.groups, src.Dims[1], array.Count(src.Dims[2:]), src.DType.Size()
	panels := f.Panels(filters)
	first := piece % panels * f.Panel
	cols := min(f.Panel, filters-first)
	dst = dst[piece*channels*taps*f.Panel*width:][:channels*taps*f.Panel*width]
	if cols < f.Panel {
		clear(dst)
	}
	start := src.Offset + (piece/panels*filters+first)*src.Strides[0]
	denseTaps := src.Index(0).Index(0).IsDense()
	for block := 0; block < channels; block += channelBlock {
		size := min(channelBlock, channels-block)
		to := elem.Grid{Data: dst, Offset: block * taps * f.Panel, Row: f.Panel, Col: 1}
		from := elem.Grid{Data: src.Data, Offset: start + block*src.Strides[1], Row: src.Strides[1], Col: src.Strides[0]}
		if denseTaps && taps >= 4 { // the taps of a channel are neighbours, which transposes faster
			to.Row, from.Row = size*f.Panel, 1
			for range size {
				f.simd.CopyGrid(width, to, from, taps, cols)
				to.Offset, from.Offset = to.Offset+f.Panel, from.Offset+src.Strides[1]
			}
			continue
		}
		for tap := range taps {
			at := from
			at.Offset += tapOffset(src, tap)
			f.simd.CopyGrid(width, to, at, size, cols)
			to.Offset += size * f.Panel
		}
	}
}

func tapOffset(filters array.Array, tap int) (offset int) {
	for axis := len(filters.Dims) - 1; axis >= 2; axis-- {
		offset += tap % filters.Dims[axis] * filters.Strides[axis]
		tap /= filters.Dims[axis]
	}
	return offset
}
