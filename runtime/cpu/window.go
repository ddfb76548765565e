package cpu

import (
	"unsafe"

	"github.com/kn/kn/internal/core/array"
	"github.com/kn/kn/internal/core/elem"
	"github.com/kn/kn/internal/core/ir"
	"github.com/kn/kn/kernels"
	"github.com/kn/kn/kernels/simd"
)

// Pools and depthwise convolutions never copy their input to pad it. They cut the result into rectangles whose
// windows all have the same taps inside the image, and give the kernel only those.

// A stretch is neighbouring windows on one axis that are alike.
type stretch struct{ first, end, firstTap, endTap, divisor int }

func stretchAt(axis ir.WindowAxis, window int, kind ir.PoolKind) stretch {
	s := stretch{first: window, end: window + 1, divisor: axis.Divisor(window, kind)}
	s.firstTap, s.endTap = axis.Inside(window)
	return s
}

func (b *binder) stretches(axis ir.WindowAxis, windows int, kind ir.PoolKind) []stretch {
	most := min(windows, ceilDiv(axis.Before, axis.Stride)+ceilDiv(axis.After, axis.Stride)+2)
	b.needTable(most, int(unsafe.Sizeof(stretch{})))
	all := make([]stretch, 0, most)
	for window := 0; window < windows; {
		s := stretchAt(axis, window, kind)
		if s.endTap-s.firstTap == axis.Kernel { // the interior, which ends at the last window that fits
			s.end = min(windows, (axis.Size-1-axis.Input(0, axis.Kernel-1))/axis.Stride+1)
		}
		all, window = append(all, s), s.end
	}
	return all
}

// A sliding is a pool, or a convolution that is depthwise or has narrow groups, over at least two spatial axes.
// A line of its result is all that lies at one position of every axis but the last and the channels.
type sliding struct {
	kernel   func(*simd.Window)
	kind     simd.WindowKind
	mixes    int // the channels in a group, if there is a kernel for those
	pool     ir.PoolKind
	x, out   tensor
	axes     []ir.WindowAxis
	taps     int
	weights  memory
	epilogue *boundEpilogue
	empty    []byte // a pixel of what a window that lies wholly in the padding reads
	columns  []stretch
	lines    []stretch
	// pixelWork is one pixel of the result for worker.spend, and mostPixels what one call of the kernel may do.
	pixelWork, mostPixels int
}

func (p *program) preparePool(op ir.Pool, s *kernels.Step) kernel {
	epilogue := p.splitEpilogue(s, 1, 0)
	return func(b *binder) {
		l := &sliding{kind: simd.SumPool, pool: op.Kind}
		if op.Kind == ir.MaxPool {
			l.kind = simd.MaxPool
		}
		b.addSliding(l, op.Window, s, epilogue)
	}
}

func (p *program) prepareDepthwise(op ir.Conv, s *kernels.Step) kernel {
	weights := p.prepareWeights(packedView(s), noPairs, depthwisePacking{p.simd})
	epilogue := p.splitEpilogue(s, 1, biasFinish|clampFinish)
	return func(b *binder) {
		b.addSliding(&sliding{kind: simd.Depthwise, weights: weights(b)}, op.Window, s, epilogue)
	}
}

func (b *binder) addSliding(l *sliding, window ir.Window, s *kernels.Step, e *epilogue) {
	l.x, l.out = b.resolve(s.Args[0]), b.resolveHead(s)
	if l.axes = window.Axes(l.x.Dims[2:], b.Sizes); l.kernel == nil {
		l.kernel, l.mixes = b.simd.Window(l.out.DType), 1
	}
	l.epilogue = b.bindEpilogue(e, l.out, pixelAxes(len(l.out.Dims)))
	channels := l.out.Dims[1]
	if l.kind == simd.Depthwise {
		b.requireBias(l.epilogue, l.out, channels)
	}
	l.axes, l.x, l.out = withTwoAxes(l.axes), asLine(l.x), asLine(l.out)
	last := len(l.axes) - 1
	height, width := l.out.Dims[1+last], l.out.Dims[2+last]
	l.lines, l.columns = b.stretches(l.axes[last-1], height, l.pool), b.stretches(l.axes[last], width, l.pool)
	if l.hasEmptyWindows() {
		b.needTable(channels*l.mixes, l.out.DType.Size())
		l.empty = ir.Must(array.New(l.out.DType, channels*l.mixes)).Data
		if l.kind == simd.MaxPool {
			elem.Fill(l.empty, elem.Lowest(l.out.DType).Bytes())
		}
	}
	b.needTaps(window.Taps())

	l.taps = window.Taps() * l.mixes
	l.pixelWork = ceilDiv(channels, lineFloats) * l.taps
	l.mostPixels = roundUp(ceilDiv(lookEvery, l.pixelWork), 12)
	if b.bands != nil {
		b.bands.sliding = l
		return
	}
	b.addRanges(l.out.Len()/(width*channels), l.cost(), l.run)
}

func (l *sliding) cost() float64 { return float64(l.out.Len()) * float64(l.taps+2) / 8 }

// run does a few lines at a time, so that their border and their epilogue find them in the cache.
func (l *sliding) run(w *worker, line, end int) {
	const bandBytes = 64 << 10
	rank := len(l.out.Dims)
	channels, height, width := l.out.Dims[1], l.out.Dims[rank-2], l.out.Dims[rank-1]
	band := max(4, bandBytes/(width*channels*l.out.DType.Size()))
	for line < end {
		n := min(band, end-line, height-line%height)
		l.runBand(w, line/height, line%height, n)
		l.epilogue.runRest(w, line*width, (line+n)*width, 0, channels)
		line += n
	}
}

func (l *sliding) hasEmptyWindows() bool {
	for _, axis := range l.axes {
		if axis.Size < axis.Dilation || max(axis.Before, axis.After) > (axis.Kernel-1)*axis.Dilation {
			return true
		}
	}
	return false
}

// runBand computes n lines from y on. plane numbers the batch and any spatial axes before the last two.
func (l *sliding) runBand(w *worker, plane, y, n int) {
	var storage [array.MaxRank]stretch
	last := len(l.axes) - 1
	box := storage[:last+1]
	for i := last - 2; i >= 0; i-- {
		box[i] = stretchAt(l.axes[i], plane%l.out.Dims[2+i], l.pool)
		plane /= l.out.Dims[2+i]
	}
	for _, lines := range l.lines {
		if lines.first, lines.end = max(lines.first, y), min(lines.end, y+n); lines.first < lines.end {
			for _, columns := range l.columns {
				box[last-1], box[last] = lines, columns
				l.runBox(w, plane, box)
			}
		}
	}
}

// listTaps returns the taps of a box, placed from the first of them.
func (l *sliding) listTaps(taps []simd.Tap, box []stretch) []simd.Tap {
	taps = append(taps[:0], simd.Tap{})
	weightStride := l.out.Dims[1]
	for i := len(box) - 1; i >= 0; i-- {
		inner, count := len(taps), box[i].endTap-box[i].firstTap
		if count == 0 {
			return nil
		}
		taps = taps[:inner*count]
		for tap := count - 1; tap >= 0; tap-- {
			for j, t := range taps[:inner] {
				t.In += tap * l.axes[i].Dilation * l.x.Strides[2+i]
				t.Weight += (box[i].firstTap + tap) * weightStride
				taps[tap*inner+j] = t
			}
		}
		weightStride *= l.axes[i].Kernel
	}
	return taps
}

func (l *sliding) runBox(w *worker, image int, box []stretch) {
	in, out, divisor := l.x.Offset+image*l.x.Strides[0], l.out.Offset+image*l.out.Strides[0], 1
	for i, s := range box {
		in += l.axes[i].Input(s.first, s.firstTap) * l.x.Strides[2+i]
		out += s.first * l.out.Strides[2+i]
		divisor *= s.divisor
	}
	k := &w.window
	*k = simd.Window{
		Kind: l.kind, In: w.bytes(&l.x.memory), Weights: w.bytes(&l.weights), Taps: l.listTaps(w.taps, box),
		Channels: l.out.Dims[1], Divisor: float64(divisor),
	}
	l.epilogue.finish(w, &k.Finish, 0, 0)
	// The kernel is fastest on four pixels or more, so a narrow box is walked downwards.
	along, across := len(box)-1, len(box)-2
	if n := box[along].end - box[along].first; n < 4 && box[across].end-box[across].first > n {
		along, across = across, along
	}
	inStep := func(axis int) int { return l.axes[axis].Stride * l.x.Strides[2+axis] }
	pixels := box[along].end - box[along].first
	k.InStep, k.OutStep = inStep(along), l.out.Strides[2+along]
	nextIn := inStep(across)
	if k.Taps == nil {
		k.In, k.Weights, k.Taps, k.InStep, in, nextIn = l.empty, l.empty, append(w.taps[:0], simd.Tap{}), 0, 0, 0
	}
	for i := range box[across].end - box[across].first {
		for done := 0; done < pixels; done += l.mostPixels {
			k.Pixels, k.InOffset = min(l.mostPixels, pixels-done), in+i*nextIn+done*k.InStep
			k.Out = w.bytes(&l.out.memory)[(out+i*l.out.Strides[2+across]+done*k.OutStep)*l.out.DType.Size():]
			w.spend(k.Pixels * l.pixelWork)
			l.kernel(k)
		}
	}
}

// depthwisePacking packs filters [channels, 1, kernel...] as [taps][channels]. A piece is one tap.
type depthwisePacking struct{ simd *simd.Set }

func (depthwisePacking) String() string { return "depthwise" }

func (depthwisePacking) measure(src array.Array) (bytes, pieces int) {
	return src.Len() * src.DType.Size(), array.Count(src.Dims[2:])
}

func (d depthwisePacking) pack(dst []byte, src array.Array, tap int) {
	from := elem.Grid{Data: src.Data, Offset: src.Offset + tapOffset(src, tap), Col: src.Strides[0]}
	d.simd.CopyGrid(src.DType.Size(), elem.Grid{Data: dst, Offset: tap * src.Dims[0], Col: 1}, from, 1, src.Dims[0])
}
