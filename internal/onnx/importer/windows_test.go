package importer_test

import (
	"fmt"
	"math/rand/v2"
	"testing"
)

func TestPadding(t *testing.T) {
	for _, c := range []struct {
		mode string
		n    int
		want f32
	}{
		{"SAME_UPPER", 4, f32{210, 32}}, {"SAME_LOWER", 4, f32{100, 321}}, {"VALID", 4, f32{210}},
		{"SAME_UPPER", 5, f32{100, 321, 43}}, {"SAME_LOWER", 5, f32{100, 321, 43}},
	} {
		check(t, fmt.Sprint(c.mode, c.n), 13, func(f *fixture) {
			options := attrs{"auto_pad": c.mode, "strides": []int{2}}
			y := f.Op("Conv", f.feed(counting(c.n).in(1, 1, c.n)), f32{1, 10, 100}.in(1, 1, 3), options)
			f.want(y, c.want.in(1, 1, len(c.want)))
		})
	}
}

func TestPools(t *testing.T) {
	x := f32{-4, -1, -3, -2, -6}.in(1, 1, 5)
	window := func(before, after int) attrs {
		return attrs{"kernel_shape": []int{2}, "strides": []int{2}, "pads": []int{before, after}, "ceil_mode": 1}
	}
	check(t, "last window", 22, func(f *fixture) {
		partial, dropped := f.Ops("MaxPool", 2, f.feed(x), window(0, 0)), f.Ops("MaxPool", 2, f.feed(x), window(1, 1))
		f.want(partial[0], f32{-1, -2, -6}.in(1, 1, 3))
		f.want(partial[1], i64{1, 3, 4}.in(1, 1, 3))
		f.want(dropped[0], f32{-4, -1, -2}.in(1, 1, 3))
		f.want(dropped[1], i64{0, 1, 3}.in(1, 1, 3))
		f.want(f.Op("LpPool", f.feed(x), window(0, 0), attrs{"p": 1}), f32{5, 5, 6}.in(1, 1, 3))
	})
	check(t, "a sum of whole numbers is whole", 22, func(f *fixture) {
		sum := f.Op("LpPool", f.feed(f32{4, 4, 4, 4, 5, 5, 5}.in(1, 1, 7)), attrs{"kernel_shape": []int{7}, "p": 1})
		f.want(f.Op("Floor", sum), f32{31}.in(1, 1, 1))
	})
	check(t, "what an average counts", 22, func(f *fixture) {
		counted := attrs{"count_include_pad": 1}
		f.want(f.Op("AveragePool", f.feed(x), window(0, 0), counted), f32{-2.5, -2.5, -6}.in(1, 1, 3))
		f.want(f.Op("AveragePool", f.feed(x), window(0, 1), counted), f32{-2.5, -2.5, -3}.in(1, 1, 3))
		f.want(f.Op("AveragePool", f.feed(x), window(0, 1)), f32{-2.5, -2.5, -6}.in(1, 1, 3))
	})
	check(t, "indices count the planes", 22, func(f *fixture) {
		for order, want := range []i64{{1, 6}, {2, 5}} {
			options := attrs{"kernel_shape": []int{2, 2}, "storage_order": order}
			f.want(f.Ops("MaxPool", 2, f.feed(f32{0, 1, 0, 0, 0, 0, 1, 1}.in(1, 2, 2, 2)), options)[1], want.in(1, 2, 1, 1))
		}
	})
}

func TestConvTransposeSpreadsEachElement(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 4))
	for i := range 40 {
		const in, out = 2, 3 // in each group
		groups, n, kernel, stride, dilation := 1+r.IntN(2), 1+r.IntN(4), 1+r.IntN(4), 1+r.IntN(3), 1+r.IntN(2)
		before, after, extra := r.IntN(4), r.IntN(4), r.IntN(stride)
		size := (n-1)*stride + (kernel-1)*dilation + 1 - before - after + extra
		if size < 1 {
			continue
		}
		x, w, bias := noise(1, groups*in*n), noise(2, groups*in*out*kernel), noise(3, groups*out)
		want := make(f32, groups*out*size)
		for j := range want {
			want[j] = bias[j/size]
		}
		for j, weight := range w {
			channel, filter, tap := j/kernel/out, j/kernel%out, j%kernel
			for p := range n {
				if at := p*stride + tap*dilation - before; at >= 0 && at < size {
					want[(channel/in*out+filter)*size+at] += weight * x[channel*n+p]
				}
			}
		}
		check(t, fmt.Sprint(i), 13, func(f *fixture) {
			f.want(f.Op("ConvTranspose", f.feed(x.in(1, groups*in, n)), w.in(groups*in, out, kernel), bias.in(), attrs{
				"group": groups, "strides": []int{stride}, "dilations": []int{dilation},
				"pads": []int{before, after}, "output_padding": []int{extra},
			}), want.in(1, groups*out, size))
		})
	}
}

func TestUnpoolPutsMaximaBack(t *testing.T) {
	check(t, "odd sizes", 22, func(f *fixture) {
		x, window := f.feed(counting(18).in(1, 2, 3, 3)), attrs{"kernel_shape": []int{2, 2}, "strides": []int{2, 2}}
		pooled, want := f.Ops("MaxPool", 2, x, window), make(f32, 18)
		want[4], want[13] = 4, 13
		f.want(f.Op("MaxUnpool", pooled[0], pooled[1], f.Op("Shape", x), window), want.in(1, 2, 3, 3))
	})
}

func TestResize(t *testing.T) {
	for _, c := range []struct {
		mode, coordinates, rounding string
		n                           int
		scale                       float64
		want                        f32
	}{
		{"nearest", "asymmetric", "floor", 3, 2, f32{0, 0, 1, 1, 2, 2}},
		{"nearest", "half_pixel", "round_prefer_floor", 3, 2, f32{0, 0, 1, 1, 2, 2}},
		// These look like a repetition, but are not.
		{"nearest", "asymmetric", "ceil", 3, 2, f32{0, 1, 1, 2, 2, 2}},
		{"nearest", "asymmetric", "round_prefer_ceil", 3, 2, f32{0, 1, 1, 2, 2, 2}},
		{"nearest", "asymmetric", "round_prefer_floor", 2, 3, f32{0, 0, 1, 1, 1, 1}},
		{"nearest", "half_pixel", "floor", 3, 2, f32{0, 0, 0, 1, 1, 2}},
		{"nearest", "align_corners", "floor", 3, 2, f32{0, 0, 0, 1, 1, 2}},
		{"nearest", "asymmetric", "floor", 10, 0.7, f32{0, 1, 2, 4, 5, 7, 8}},
		{"linear", "half_pixel", "floor", 2, 2, f32{0, 0.25, 0.75, 1}},
		{"linear", "asymmetric", "floor", 2, 2, f32{0, 0.5, 1, 1}},
		{"linear", "half_pixel", "floor", 5, 0.5, f32{0.5, 2.5}},
		{"linear", "half_pixel_symmetric", "floor", 5, 0.5, f32{1, 3}},
		{"linear", "align_corners", "floor", 5, 0.5, f32{0, 4}},
		{"linear", "half_pixel", "floor", 4, 0.25, f32{1.5}},
		{"linear", "pytorch_half_pixel", "floor", 4, 0.25, f32{0}},
		{"linear", "half_pixel", "floor", 3, 1.25, f32{0, 0.7, 1.5}}, // the size stays, but the positions move
	} {
		check(t, fmt.Sprint(c), 19, func(f *fixture) {
			options := attrs{"mode": c.mode, "coordinate_transformation_mode": c.coordinates, "nearest_mode": c.rounding}
			f.want(f.Op("Resize", f.feed(counting(c.n).in()), "", []float64{c.scale}, options), c.want.in())
		})
	}
	check(t, "the length is rounded to a float32", 19, func(f *fixture) {
		x, scales := f.feed(make(f32, 900).in(90, 10)), []float64{1.3, 0.7}
		f.want(f.Op("Resize", x, "", scales), make(f32, 116*7).in(116, 7))
	})
	check(t, "empty scales", 11, func(f *fixture) {
		y := f.Op("Resize", f.feed(u8{0, 10}.in()), []float64{}, []float64{}, []int{3}, attrs{"mode": "linear"})
		f.want(y, u8{0, 5, 10}.in())
	})
	check(t, "opset 10 rounds up when it shrinks", 10, func(f *fixture) {
		f.want(f.Op("Resize", f.feed(counting(4).in()), []float64{0.75}), f32{0, 2, 3}.in())
		f.want(f.Op("Resize", f.feed(counting(2).in()), []float64{1.5}), f32{0, 0, 1}.in())
	})
}

func TestSampling(t *testing.T) {
	for padding, want := range map[string]f32{
		"zeros": {0, 15, 10, 0}, "border": {10, 15, 20, 20}, "reflection": {15, 15, 20, 10},
	} {
		check(t, padding, 20, func(f *fixture) {
			x, grid := f.feed(f32{10, 20}.in(1, 1, 2)), f.feed(f32{-2, 0, 1, 3}.in(1, 4, 1))
			f.want(f.Op("GridSample", x, grid, attrs{"padding_mode": padding}), want.in(1, 1, 4))
		})
	}
	check(t, "regions of different sizes", 16, func(f *fixture) {
		x := f.feed(counting(32).in(2, 1, 4, 4))
		f.want(f.Op("RoiAlign", x, f.feed(f32{0, 0, 4, 4, 1, 0, 2, 1}.in(2, 4)), []int{1, 0}), f32{23.5, 1}.in(2, 1, 1, 1))
		f.want(f.Op("RoiAlign", x, f.feed(f32{}.in(0, 4)), []int{}), f32{}.in(0, 1, 1, 1))
		regions := f.feed(f32{1, 0, 0, 3, 2, 0, 3, 0, 6, 0}.in(2, 5))
		f.want(f.Op("MaxRoiPool", x, regions, attrs{"pooled_shape": []int{1, 2}}), f32{25, 27, 3, 0}.in(2, 1, 1, 2))
	})
}
