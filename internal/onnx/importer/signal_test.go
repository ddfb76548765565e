package importer_test

import (
	"fmt"
	"math"
	"math/cmplx"
	"testing"

	"github.com/kn/kn/kntest"
)

func TestFourierTransform(t *testing.T) {
	for _, c := range []struct {
		length int
		fixed  []int // 2 states the length even where sizes are symbolic
	}{{1, []int{1}}, {6, []int{1}}, {7, []int{1}}, {600, []int{2}}} {
		n := c.length
		x, want := noise(5, n), make(f32, 0, 2*n)
		for k := range n {
			var sum complex128
			for j, value := range x {
				sum += cmplx.Rect(float64(value), -2*math.Pi*float64(j*k)/float64(n))
			}
			want = append(want, float32(real(sum)), float32(imag(sum)))
		}
		check(t, fmt.Sprint(n), 20, func(f *fixture) {
			signal, bins := f.feed(x.in(1, n, 1), c.fixed...), n/2+1
			half := f.Op("DFT", signal, attrs{"onesided": 1})
			f.want(f.Op("DFT", signal), want.in(1, n, 2))
			f.want(half, want[:2*bins].in(1, bins, 2))
			f.want(f.Op("DFT", half, n, attrs{"onesided": 1, "inverse": 1}), x.in(1, n, 1))
		}, kntest.WithTolerance(1e-4, 1e-4))
	}
}
