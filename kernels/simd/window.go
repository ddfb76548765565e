package simd

import (
	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/core/elem"
)

// WindowKind is how a [Window] combines its taps.
type WindowKind uint8

// The kinds of window.
const (
	Depthwise WindowKind = iota // the sum of products with the weights, then Finish, which has a bias and no residual
	MaxPool
	SumPool    // the sum over Divisor, since 41 * (1/41) is not 1; only for floats
	maxOfBytes // MaxPool on words of four channels; only for the assembly
)

// A Tap says where one position of a window has its channels: in the input from the pixel, and in the weights.
type Tap struct{ In, Weight int }

// Window is a line of output pixels that have the same taps. Channels are neighbours in memory, and never mix.
type Window struct {
	Kind             WindowKind
	In               []byte
	InOffset, InStep int
	Out              []byte
	OutStep          int
	Pixels, Channels int   // both at least 1
	Taps             []Tap // at least one
	Weights          []byte
	Finish           Finish // only for float32
	Divisor          float64

	args windowArgs
}

// Window returns the kernel for a type that Go can do arithmetic on.
func (s *Set) Window(t dtype.Type) func(*Window) {
	return map[dtype.Type]func(*Window){
		dtype.I8: portableWindow[int8], dtype.I16: portableWindow[int16], dtype.I32: portableWindow[int32],
		dtype.I64: portableWindow[int64], dtype.U8: s.byteWindow, dtype.U16: portableWindow[uint16],
		dtype.U32: portableWindow[uint32], dtype.U64: portableWindow[uint64], dtype.F32: s.window,
		dtype.F64: portableWindow[float64],
	}[t]
}

func portableWindow[T elem.Number](w *Window) {
	in, weights := elem.As[T](w.In), elem.As[T](w.Weights)
	for pixel := range w.Pixels {
		out, start := elem.As[T](w.Out)[pixel*w.OutStep:][:w.Channels], w.InOffset+pixel*w.InStep
		if clear(out); w.Kind == MaxPool {
			copy(out, in[start+w.Taps[0].In:])
		}
		for _, tap := range w.Taps {
			switch x := in[start+tap.In:][:len(out)]; w.Kind {
			case Depthwise:
				for c, weight := range weights[tap.Weight:][:len(out)] {
					out[c] += x[c] * weight
				}
			case MaxPool:
				for c := range out {
					out[c] = elem.Larger(out[c], x[c])
				}
			default:
				for c := range out {
					out[c] += x[c]
				}
			}
		}
		for c := range out {
			if w.Kind == SumPool {
				out[c] /= T(w.Divisor)
			} else if w.Finish.Bias != nil {
				out[c] = T(w.Finish.apply(float32(out[c]), c, 0))
			}
		}
	}
}
