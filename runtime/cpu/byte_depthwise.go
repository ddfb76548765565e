package cpu

import (
	"slices"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/core/array"
	"github.com/kn/kn/internal/core/elem"
	"github.com/kn/kn/internal/core/ir"
	"github.com/kn/kn/kernels"
	"github.com/kn/kn/kernels/simd"
)

// A byteDepthwise makes floats of the few lines of bytes that one line of its result reads, padding and all, and gives
// those to the float32 kernel. Its sums are small enough to be exact.
type byteDepthwise struct {
	rescaling
	kernel          func(*simd.Window)
	x               tensor
	weights         memory
	add, toIntegers elem.Loop
	down, across    ir.WindowAxis
	height, width   int   // of the result
	strips          split // of its columns, so that the lines stay near the core
	lineFloats      int
}

func (p *program) prepareByteDepthwise(op ir.ByteProduct, s *kernels.Step) kernel {
	zeros, key := weightKeyOf(s, "centred depthwise")
	channels, taps := len(zeros), op.Window.Taps()
	weights := p.cached(key, 4*channels*taps, func() (packed []byte, err error) {
		err = p.withCentred(s, zeros, func(centred *centredWeights) {
			packed = ir.Must(array.Allocate(4 * channels * taps))
			row, sums := make([]int16, channels), make([]int32, channels)
			for tap := range taps {
				centred.readTap(row, channels, tap, 0, sums)
				elem.Cast(dtype.F32, dtype.I16)(packed[4*tap*channels:][:4*channels], elem.Bytes(row), nil, nil)
			}
		})
		return packed, err
	})
	epilogue := p.splitEpilogue(s, 1, 0)
	return func(b *binder) {
		x := b.resolve(s.Args[ir.ByteInput])
		axes := withTwoAxes(op.Window.Axes(x.Dims[2:], b.Sizes))
		d := &byteDepthwise{
			rescaling: b.newRescaling(op, s, epilogue, pixelAxes(len(x.Dims))), kernel: b.simd.Window(dtype.F32), x: asLine(x),
			weights: memory{home: kernels.Constant, constant: weights}, down: axes[0], across: axes[1],
			add: b.simd.Loop(ir.Binary{Op: elem.Add}, dtype.I32), toIntegers: b.simd.Loop(ir.Cast{To: dtype.I32}, dtype.F32),
		}
		out := asLine(d.out)
		d.height, d.width = out.Dims[2], out.Dims[3]
		const nearBytes, leastPixels = 64 << 10, 30
		pixels := nearBytes / (4 * channels * (d.down.Kernel*d.across.Stride + 1))
		d.strips = splitBy(d.width, 6, max(pixels, leastPixels), 1)
		d.lineFloats = roundUp(d.inputPixels(d.strips.largest())*channels, lineFloats)
		b.needScratch(4 * (d.down.Kernel*d.lineFloats + (d.strips.largest()+1)*channels + lineFloats))
		b.needTaps(taps)
		b.addRanges(out.Dims[0]*d.height, float64(out.Len())*float64(taps+8)/8, d.run)
	}
}

// inputPixels returns how many of a line so many results read.
func (d *byteDepthwise) inputPixels(results int) int {
	return (results-1)*d.across.Stride + (d.across.Kernel-1)*d.across.Dilation + 1
}

// run computes some lines, numbered through the batch.
func (d *byteDepthwise) run(w *worker, line, end int) {
	channels := d.x.Dims[1]
	// The sums start from the offsets, unless one is so large that they would then round.
	starts, areFloats := elem.As[float32](w.scratch)[:channels], true
	room := int32(1<<24 - d.down.Kernel*d.across.Kernel*255*255)
	for i, offset := range d.statedOffsets(w)[:channels] {
		starts[i], areFloats = float32(offset), areFloats && -room <= offset && offset <= room
	}
	if !areFloats {
		clear(starts)
	}
	band := max(8, outBlockBytes/(d.width*channels*d.Result.Size()))
	for line < end {
		n := min(band, end-line, d.height-line%d.height)
		for strip := range d.strips.parts {
			first, endPixel := d.strips.part(strip)
			d.runStrip(w, line, n, first, endPixel-first, areFloats)
		}
		d.epilogue.runRest(w, line*d.width, (line+n)*d.width, 0, channels)
		line += n
	}
}

// runStrip keeps the input's lines in a ring, so that each is converted once.
func (d *byteDepthwise) runStrip(w *worker, line, lines, first, pixels int, areFloats bool) {
	channels, image, top := d.x.Dims[1], line/d.height, line%d.height
	starts, rest := cutScratch[float32](w.scratch, channels)
	ring := elem.As[float32](rest)
	sums := elem.Bytes(ring[d.down.Kernel*d.lineFloats:])
	k := &w.window
	*k = simd.Window{
		Kind: simd.Depthwise, In: rest, InStep: d.across.Stride * channels, Out: sums, OutStep: channels, Pixels: pixels, Channels: channels,
		Taps: w.taps[:d.down.Kernel*d.across.Kernel], Weights: w.bytes(&d.weights), Finish: simd.Finish{Bias: elem.Bytes(starts)},
	}
	slot, kept := 0, 0 // of the first row of taps; how many rows the last line has left in place
	for y := top; y < top+lines; y++ {
		w.spend(pixels * ceilDiv(channels, lineFloats) * len(k.Taps))
		for row := range d.down.Kernel {
			if row >= kept {
				d.convert(w, ring[slot*d.lineFloats:], image, d.down.Input(y, row), d.across.Input(first, 0), d.inputPixels(pixels))
			}
			for i := range d.across.Kernel {
				tap := row*d.across.Kernel + i
				k.Taps[tap] = simd.Tap{In: slot*d.lineFloats + i*d.across.Dilation*channels, Weight: tap * channels}
			}
			if slot++; slot == d.down.Kernel {
				slot = 0
			}
		}
		if d.down.Dilation == 1 && d.down.Stride < d.down.Kernel {
			slot, kept = (slot+d.down.Stride)%d.down.Kernel, d.down.Kernel-d.down.Stride
		}
		if d.kernel(k); !areFloats {
			d.toIntegers(sums[:4*pixels*channels], sums, nil, nil)
			for pixel := range slices.Chunk(sums[:4*pixels*channels], 4*channels) {
				d.add(pixel, pixel, elem.Bytes(d.statedOffsets(w)), nil)
			}
		}
		r := d.start(w, (image*d.height+y)*d.width+first, pixels, 0, channels)
		r.Sums, r.AreFloats, r.SumStride = sums, areFloats, channels
		d.simd.Rescale(r)
	}
}

// convert stores n pixels of a line, which may lie in the padding.
func (d *byteDepthwise) convert(w *worker, dst []float32, image, y, x, n int) {
	channels := d.x.Dims[1]
	first, end := min(max(-x, 0), n), min(d.across.Size-x, n)
	if y < 0 || y >= d.down.Size || end <= first {
		clear(dst[:n*channels])
		return
	}
	clear(dst[:first*channels])
	clear(dst[end*channels : n*channels])
	start := d.x.Offset + image*d.x.Strides[0] + y*d.x.Strides[2] + (x+first)*channels
	d.simd.Centre(dst[first*channels:end*channels], w.bytes(&d.x.memory)[start:], d.inputZero(w))
}
