package cpu

import (
	"context"
	"math"
	"unsafe"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/core/elem"
	"github.com/kn/kn/internal/core/ir"
	"github.com/kn/kn/kernels"
	"github.com/kn/kn/kernels/simd"
)

// Winograd's method mixes all pixels of a patch and all taps of a filter, and relies on most of that to cancel. So each
// output rounds in proportion to the largest term of its whole patch, where a direct sum rounds in proportion to its
// own. This file decides where the two are near enough. All else is summed directly.
//
// A channel's gain is its largest weight. Inputs are measured times their gain, so that the units of one channel
// cannot hide an outlier in another.

const (
	// maxSpread bounds the largest term of a patch over that of any of its windows.
	maxSpread = 64
	// With weights and terms up to maxTerm, and gains from minGain, no transform overflows.
	maxTerm, minGain = 0x1p90, 0x1p-24
	// A filter this much weaker than the strongest has died in training, and its pattern is an accident of rounding.
	deadFilter = 0x1p-16
)

// isSafeTile is false for a NaN, an infinity, an outlier, and a window of zeros in a patch that has anything else.
func isSafeTile(reached, largest float32) bool {
	return largest <= maxTerm && largest <= maxSpread*reached
}

// prepareGains returns what gives a binder the gains of packed filters: found once for a constant, or else in each run.
func (p *program) prepareGains(s *kernels.Step, kernel productKernel, weights func(*binder) memory) func(*binder, memory) memory {
	if !p.fitsWinograd(s) {
		return nil
	}
	if !s.Args[1].IsWeight() {
		return func(b *binder, packed memory) memory {
			dims := b.Sizes.Dims(s.Args[1].Type)
			survey, gains := newFilterSurvey(p.simd, kernel, dims), b.workspace(4*dims[1])
			b.needScratch(survey.scratchBytes())
			b.needTaps(winogradTaps)
			b.add(1, func(w *worker, _ int) {
				if !survey.run(w, w.bytes(&packed), w.floats(&gains)) {
					w.floats(&gains)[0] = float32(math.NaN()) // which makes every tile unsafe
				}
			})
			return gains
		}
	}
	view, _ := s.Args[1].Fixed(nil)
	survey, gains := newFilterSurvey(p.simd, kernel, view.Dims), make([]float32, view.Dims[1])
	if view.Len() > 0 && !survey.run(survey.newWorker(), weights(nil).constant, gains) {
		p.mutex.Lock()
		defer p.mutex.Unlock()
		p.direct = append(p.direct, s)
	}
	return func(*binder, memory) memory { return memory{home: kernels.Constant, constant: elem.Bytes(gains)} }
}

// A filterSurvey looks at packed 3x3 filters, a block of channels of one panel at a time.
type filterSurvey struct {
	productKernel
	filters, channels int
	abs               elem.Loop
	pool              func(*simd.Window)
}

func newFilterSurvey(set *simd.Set, kernel productKernel, dims []int) *filterSurvey {
	return &filterSurvey{kernel, dims[0], dims[1], set.Loop(ir.Unary{Op: elem.Abs}, dtype.F32), set.Window(dtype.F32)}
}

// The scratch has the magnitudes of a block, their peaks over the taps, and then the traits of a panel's filters.
func (s *filterSurvey) blockBytes() int { return 4 * (winogradTaps + 1) * channelBlock * s.Panel }

func (s *filterSurvey) scratchBytes() int {
	return s.blockBytes() + s.Panel*int(unsafe.Sizeof(filterTraits{}))
}

// newWorker returns a worker for a survey outside any run.
func (s *filterSurvey) newWorker() *worker {
	return &worker{run: &run{ctx: context.Background()}, borrowed: borrowed{scratch: make([]byte, s.scratchBytes()), taps: make([]simd.Tap, winogradTaps)}}
}

// A filterTraits is what is known of one filter so far.
type filterTraits struct {
	peak     float32
	channels int    // that it reads
	taps     uint16 // a bit for each that it uses
	grain    elem.Grain
}

// isPlain is false for a filter whose direct sums may well be exact, where Winograd's would not: one that counts, or
// that selects some of the taps or of the channels, which may hold zeros while the others do not.
func (f *filterTraits) isPlain(channels int) bool {
	return f.grain.IsFine() && f.taps == 1<<winogradTaps-1 && 2*f.channels > channels
}

// run finds the gains, and reports whether the filters are safe.
func (s *filterSurvey) run(w *worker, packed []byte, gains []float32) bool {
	for c := range gains {
		gains[c] = minGain
	}
	var strongest, strongestOdd float32
	panel := elem.As[filterTraits](w.scratch[s.blockBytes():])[:s.Panel]
	for col := 0; col < s.filters; col += s.Panel {
		clear(panel)
		for first := 0; first < s.channels; first += channelBlock {
			stored := packed[(col*s.channels+first*s.Panel)*winogradTaps*s.storedWidth:]
			s.block(w, panel, stored, gains[first:min(first+channelBlock, s.channels)])
		}
		for _, f := range panel {
			if strongest = max(strongest, f.peak); !f.isPlain(s.channels) {
				strongestOdd = max(strongestOdd, f.peak)
			}
		}
	}
	return strongest <= maxTerm && strongestOdd <= deadFilter*strongest
}

func (s *filterSurvey) block(w *worker, panel []filterTraits, stored []byte, gains []float32) {
	n := len(gains) * len(panel)
	w.spend(n)
	sizes, peaks := floatsOf(w.scratch, 0, winogradTaps*n), floatsOf(w.scratch, winogradTaps*n, n)
	s.abs(elem.Bytes(sizes), s.widenInto(w.scratch, stored, winogradTaps*n), nil, nil)
	for tap := range winogradTaps {
		w.taps[tap] = simd.Tap{In: tap * n}
	}
	w.window = simd.Window{
		Kind: simd.MaxPool, In: elem.Bytes(sizes), Out: elem.Bytes(peaks), Pixels: 1, Channels: n, Taps: w.taps[:winogradTaps],
	}
	s.pool(&w.window)
	for i := range panel {
		f := &panel[i]
		// As bits, magnitudes compare faster, and a NaN is the largest.
		highest := math.Float32bits(f.peak)
		for c, gain := range gains {
			peak := math.Float32bits(peaks[c*len(panel)+i])
			highest, gains[c] = max(highest, peak), math.Float32frombits(max(peak, math.Float32bits(gain)))
			f.channels += int(min(peak, 1))
		}
		f.peak = math.Float32frombits(highest)
		for tap := range winogradTaps {
			for at := tap*n + i; at < (tap+1)*n && (!f.grain.IsFine() || f.taps>>tap&1 == 0); at += len(panel) {
				if sizes[at] != 0 {
					f.taps |= 1 << tap
					f.grain.Add(float64(sizes[at]))
				}
			}
		}
	}
}

func floatsOf(memory []byte, first, n int) []float32 { return elem.As[float32](memory)[first:][:n] }
