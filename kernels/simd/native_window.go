//go:build amd64 || arm64

package simd

import "unsafe"

// describe checks a window whose taps have so many weights for each channel.
func (w *Window) describe(mixes int) *windowArgs {
	low, high := w.Taps[0], w.Taps[0]
	for _, tap := range w.Taps {
		low, high = Tap{min(low.In, tap.In), min(low.Weight, tap.Weight)}, Tap{max(high.In, tap.In), max(high.Weight, tap.Weight)}
	}
	if w.Pixels < 1 || near(w.Channels) < 1 {
		panic("simd: a bad size in a window")
	}
	lowPixel, highPixel := spread(w.Pixels, w.InStep)
	within(w.In, near(w.InOffset)+lowPixel+near(low.In), w.InOffset+highPixel+near(high.In)+w.Channels)
	args := &w.args
	*args = windowArgs{
		in: unsafe.Pointer(&w.In[4*w.InOffset]), out: within(w.Out, 0, times(w.Pixels-1, w.OutStep)+w.Channels),
		taps: &w.Taps[0], tapsEnd: len(w.Taps) * int(unsafe.Sizeof(Tap{})), pixels: w.Pixels, channels: w.Channels,
		inStep: 4 * w.InStep, outStep: 4 * w.OutStep, divisor: float32(w.Divisor),
	}
	if w.Kind == Depthwise {
		args.weights, args.bias = within(w.Weights, low.Weight, (near(high.Weight)+w.Channels)*mixes), within(w.Finish.Bias, 0, w.Channels)
		args.lo, args.hi = w.Finish.bounds()
	}
	return args
}

func groupedWindow(width int, kernel func(*windowArgs)) func(*Window) {
	return func(w *Window) {
		if w.Kind != Depthwise || w.Channels%max(width, GroupedLanes) != 0 {
			panic("simd: a bad size in a grouped window")
		}
		kernel(w.describe(width))
	}
}

func (a *assembly) window(w *Window) {
	args := w.describe(1)
	if a = a.fitting(w.Channels); w.Kind == Depthwise {
		if taps, stride := args.rows(); taps < len(a.sliding) && a.sliding[taps][0] != nil {
			a.sliding[taps][stride-1](args)
			return
		}
	}
	a.windows[w.Kind](args)
}

// byteWindow takes a maximum four channels at a time, if all lie that way.
func (a *assembly) byteWindow(w *Window) {
	allBits := w.InOffset | w.InStep | w.OutStep | w.Channels
	for _, tap := range w.Taps {
		allBits |= tap.In
	}
	if w.Kind != MaxPool || allBits%4 != 0 {
		portableWindow[uint8](w)
		return
	}
	bytes := *w
	w.Kind, w.InOffset, w.InStep, w.OutStep, w.Channels = maxOfBytes, w.InOffset/4, w.InStep/4, w.OutStep/4, w.Channels/4
	for i := range w.Taps {
		w.Taps[i].In /= 4
	}
	a.window(w)
	for i := range w.Taps {
		w.Taps[i].In *= 4
	}
	*w = bytes
}

// rows returns the length of the evenly spaced rows that the taps come in, and by how many of those steps one pixel
// follows another. It returns zeros unless a sliding kernel could serve.
func (args *windowArgs) rows() (length, stride int) {
	const minPixels, lanes = 4, 8
	taps := unsafe.Slice(args.taps, args.tapsEnd/int(unsafe.Sizeof(Tap{})))
	if len(taps) < 3 || args.pixels < minPixels || args.channels%lanes != 0 {
		return 0, 0
	}
	step := taps[1].In - taps[0].In
	for length = 2; length < len(taps) && taps[length].In-taps[length-1].In == step; length++ {
	}
	for rest := taps[length:]; len(rest) > 0; rest = rest[length:] {
		for i := range length {
			if i >= len(rest) || rest[i].In != rest[0].In+i*step {
				return 0, 0
			}
		}
	}
	for stride := 1; stride <= 2; stride++ {
		if args.inStep == 4*step*stride {
			return length, stride
		}
	}
	return 0, 0
}
