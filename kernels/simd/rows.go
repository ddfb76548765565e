package simd

import (
	"math"
	"slices"

	"github.com/kn/kn/internal/core/elem"
)

// rowFuncs are single passes over a row x that is not empty. Other slices are at least as long.
type rowFuncs struct {
	min, max func(x []float32) float32
	peak     func(x []float32) float32                 // the maximum, or anything if there is a NaN
	sum      func(x []float32, p float32) float32      // of x-p
	squares  func(x []float32, p float32) float32      // the sum of (x-p)²
	exp      func(dst, x []float32, p float32) float32 // stores exp(x-p) for x <= p, and returns their sum
	shift    func(dst, x []float32, p, q float32)      // stores x-p-q
	scale    func(dst, x []float32, p, q float32)      // stores (x-p)*q
	affine   func(dst, x, scale, bias []float32, p, q float32)
	find     func(x, marks []float32, p float32) float32 // the least mark beside p or a NaN, or infinity; nil in Go
}

func fold(x []float32, combine func(float32, float32) float32) float32 {
	result := x[0]
	for _, v := range x[1:] {
		result = combine(result, v)
	}
	return result
}

var portableRows = rowFuncs{
	min:  func(x []float32) float32 { return fold(x, elem.Lesser) },
	max:  func(x []float32) float32 { return fold(x, elem.Larger) },
	peak: func(x []float32) float32 { return fold(x, elem.Larger) },
	sum: func(x []float32, p float32) float32 {
		var sum float64
		for _, v := range x {
			sum += float64(v - p)
		}
		return float32(sum)
	},
	squares: func(x []float32, p float32) float32 {
		var sum float64
		for _, v := range x {
			sum += float64((v - p) * (v - p))
		}
		return float32(sum)
	},
	exp: func(dst, x []float32, p float32) float32 {
		var sum float64
		for i, v := range x {
			e := math.Exp(float64(v - p))
			dst[i], sum = float32(e), sum+e
		}
		return float32(sum)
	},
	shift: func(dst, x []float32, p, q float32) {
		for i, v := range x {
			dst[i] = v - p - q
		}
	},
	scale: func(dst, x []float32, p, q float32) {
		for i, v := range x {
			dst[i] = (v - p) * q
		}
	},
	affine: func(dst, x, scale, bias []float32, p, q float32) {
		for i, v := range x {
			dst[i] = (v-p)*q*scale[i] + bias[i]
		}
	},
}

// sumBlock is the most elements that are summed in float32. Longer rows add such sums in float64.
const sumBlock = 4096

func inBlocks(n int, sum func(start, end int) float32) float64 {
	var total float64
	for start := 0; start < n; start += sumBlock {
		total += float64(sum(start, min(start+sumBlock, n)))
	}
	return total
}

// In all of the following, x is not empty, and dst is as long as x or is x.

// Sum returns the sum of x.
func (s *Set) Sum(x []float32) float64 {
	if len(x) <= sumBlock {
		return float64(s.rows.sum(x, 0))
	}
	return inBlocks(len(x), func(start, end int) float32 { return s.rows.sum(x[start:end], 0) })
}

// Min returns the smallest element, or NaN if there is one.
func (s *Set) Min(x []float32) float32 { return s.rows.min(x) }

// Max returns the largest element, or NaN if there is one.
func (s *Set) Max(x []float32) float32 { return s.rows.max(x) }

// Find returns the first position of NaN or of a value. x must have one of them.
func (s *Set) Find(x []float32, value float32) int {
	if s.rows.find == nil {
		return slices.IndexFunc(x, func(v float32) bool { return v == value || v != v })
	}
	for first := 0; ; first += len(counting) {
		if at := s.rows.find(x[first:min(first+len(counting), len(x))], counting[:], value); at < float32(len(counting)) {
			return first + int(at)
		}
	}
}

var counting = func() (numbers [256]float32) {
	for i := range numbers {
		numbers[i] = float32(i)
	}
	return numbers
}()

// Scale stores x * factor.
func (s *Set) Scale(dst, x []float32, factor float32) { s.rows.scale(dst, x, 0, factor) }

// Exponentials stores exp(x - peak) and returns their sum, which is NaN wherever a softmax would be.
// The assembly is within 3 ULP plus |x - peak|/4 ULP, and gives 0 for results under 1e-38.
func (s *Set) Exponentials(dst, x []float32) (sum, peak float32) {
	peak = s.rows.peak(x)
	return float32(inBlocks(len(x), func(start, end int) float32 { return s.rows.exp(dst[start:], x[start:end], peak) })), peak
}

// Softmax stores the softmax of x.
func (s *Set) Softmax(dst, x []float32) {
	sum, _ := s.Exponentials(dst, x)
	s.Scale(dst, dst[:len(x)], 1/sum)
}

// LogSoftmax stores the logarithm of the softmax of x, which must not be dst.
func (s *Set) LogSoftmax(dst, x []float32) {
	sum, peak := s.Exponentials(dst, x)
	s.rows.shift(dst, x, peak, float32(math.Log(float64(sum))))
}

// Normalize stores the layer norm of x, or without center its RMS norm, times scale plus bias unless those are nil.
func (s *Set) Normalize(dst, x, scale, bias []float32, center bool, epsilon float32) {
	var mean float32
	n := float64(len(x))
	if center {
		mean = float32(s.Sum(x) / n)
	}
	variance := inBlocks(len(x), func(start, end int) float32 { return s.rows.squares(x[start:end], mean) }) / n
	// Where the data lie far from 0, the rounding of the sum shows in the result. A second pass takes it out.
	if math.Abs(float64(mean)) > 4*math.Sqrt(variance) {
		missed := inBlocks(len(x), func(start, end int) float32 { return s.rows.sum(x[start:end], mean) }) / n
		mean += float32(missed)
		variance = inBlocks(len(x), func(start, end int) float32 { return s.rows.squares(x[start:end], mean) }) / n
	}
	factor := float32(1 / math.Sqrt(variance+float64(epsilon)))
	if scale == nil {
		s.rows.scale(dst, x, mean, factor)
	} else {
		s.rows.affine(dst, x, scale, bias, mean, factor)
	}
}
