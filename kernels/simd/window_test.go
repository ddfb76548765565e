package simd

import (
	"slices"
	"testing"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/core/elem"
)

func (f *fence) window(kind WindowKind, pixels, channels int) *Window {
	w := &Window{Kind: kind, Pixels: pixels, Channels: channels, InStep: channels + 1, OutStep: channels + f.random.IntN(2), Divisor: 4}
	for i := range 1 + f.random.IntN(5) {
		w.Taps = append(w.Taps, Tap{In: 3 * i, Weight: i * channels})
	}
	in := f.floats((pixels-1)*w.InStep + w.Taps[len(w.Taps)-1].In + channels)
	if f.random.IntN(4) == 0 {
		in[f.random.IntN(len(in))] = nan
	}
	if f.random.IntN(2) == 0 {
		w.InOffset, w.InStep = (pixels-1)*w.InStep, -w.InStep
	}
	w.In, w.Out = elem.Bytes(in), elem.Bytes(f.floats((pixels-1)*w.OutStep+channels))
	if kind == Depthwise {
		w.Weights, w.Finish = elem.Bytes(f.floats(len(w.Taps)*channels)), f.finish(channels, 0)
		w.Finish.Bias = elem.Bytes(f.floats(channels))
	}
	return w
}

func naiveWindow(w *Window) []float32 {
	out := slices.Clone(floats(w.Out))
	for i := range w.Pixels * w.Channels {
		pixel, c := i/w.Channels, i%w.Channels
		result := map[WindowKind]float32{MaxPool: -inf}[w.Kind]
		for _, tap := range w.Taps {
			switch x := floats(w.In)[w.InOffset+pixel*w.InStep+tap.In+c]; w.Kind {
			case Depthwise:
				result += x * floats(w.Weights)[tap.Weight+c]
			case MaxPool:
				result = max(result, x)
			case SumPool:
				result += x / float32(w.Divisor)
			}
		}
		out[pixel*w.OutStep+c] = w.Finish.apply(result, c, 0)
	}
	return out
}

func TestWindow(t *testing.T) {
	eachSet(t, func(t *testing.T, s *Set, f *fence) {
		for _, kind := range []WindowKind{Depthwise, MaxPool, SumPool} {
			for pixels := 1; pixels <= 9; pixels++ {
				for channels := 1; channels <= 210; channels++ {
					for _, gap := range []int{-1, channels % 8} {
						f.reset(gap)
						w := f.window(kind, pixels, channels)
						want := naiveWindow(w)
						s.Window(dtype.F32)(w)
						expectClose(t, []int{int(kind), pixels, channels}, floats(w.Out), want, 1e-6)
					}
				}
			}
		}
	})
}

func TestWindowWithRowsOfTaps(t *testing.T) {
	eachSet(t, func(t *testing.T, s *Set, f *fence) {
		for round := range 3000 {
			f.reset(placements()[round%len(placements())])
			rows, length, stride := 1+f.random.IntN(3), 2+f.random.IntN(7), 1+f.random.IntN(3)
			pixels, channels := 1+f.random.IntN(20), 8*(1+f.random.IntN(5))
			w := &Window{Pixels: pixels, Channels: channels, InStep: stride * channels, OutStep: channels + 1}
			for i := range rows * length {
				w.Taps = append(w.Taps, Tap{In: i/length*301 + i%length*channels, Weight: i * channels})
			}
			if round%7 == 0 { // a near miss
				w.Taps[len(w.Taps)-1].In++
			}
			w.In = elem.Bytes(f.floats((pixels-1)*w.InStep + w.Taps[len(w.Taps)-1].In + channels))
			w.Out, w.Weights = elem.Bytes(f.floats((pixels-1)*w.OutStep+channels)), elem.Bytes(f.floats(len(w.Taps)*channels))
			w.Finish = f.finish(channels, 0)
			w.Finish.Bias = elem.Bytes(f.floats(channels))
			want := naiveWindow(w)
			s.Window(dtype.F32)(w)
			expectClose(t, []int{rows, length, stride, pixels}, floats(w.Out), want, 3e-6)
		}
	})
}
