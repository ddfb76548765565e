package importer_test

import (
	"fmt"
	"math"
	"math/cmplx"
	"slices"
	"testing"

	"github.com/kn/kn"
	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/core/array"
	"github.com/kn/kn/internal/testing/onnxtest"
	"github.com/kn/kn/kntest"
	"github.com/kn/kn/limits"
	"github.com/kn/kn/onnx"
	"github.com/kn/kn/tensor"
)

// These operators have kernels of their own on the CPU, or loops that depend on their sizes. Each is held to ref at
// sizes on both sides of where the choice changes.

// rough returns numbers with many ties, and with one NaN if asked.
func rough(seed uint64, withNaN bool, dims ...int) *tensor.Tensor {
	values := noise(seed, array.Count(dims))
	for i, x := range values {
		values[i] = float32(math.Round(float64(8*x)) / 4)
	}
	if withNaN {
		values[len(values)*2/3] = float32(math.NaN())
	}
	return values.in(dims...)
}

func positions(seed uint64, size int, dims ...int) *tensor.Tensor {
	values := noise(seed, array.Count(dims))
	for i := range values {
		values[i] *= float32(size)
	}
	return values.in(dims...).Cast(dtype.I64)
}

// likeRef leaves out the emulated GPU, which runs the bodies that smaller cases cover.
func likeRef(t *testing.T, name string, build func(f *fixture) []string, options ...kntest.Option) {
	t.Helper()
	for _, symbolic := range []bool{false, true} {
		t.Run(fmt.Sprint(name, "/symbolic=", symbolic), func(t *testing.T) {
			f := newFixture(22, symbolic)
			f.Output(build(f)...)
			kntest.TestAll(t, must(onnx.ImportFS(f.FS(), onnxtest.File))(t), f.inputs, nil, options...)
		})
	}
}

var lineShapes = [][]int{{37, 3, 1}, {70, 13, 1}, {3, 301, 1}, {2, 5, 41}, {1, 29, 1031}, {1, 5003, 1}}

func TestAlongAnAxis(t *testing.T) {
	for _, dims := range lineShapes {
		for _, element := range []dtype.Type{dtype.F32, dtype.F64, dtype.I32, dtype.I64, dtype.U8} {
			likeRef(t, fmt.Sprint(element, dims), func(f *fixture) (results []string) {
				x, axis := f.feed(rough(1, true, dims...).Cast(element)), attrs{"axis": 1}
				for _, op := range []string{"ReduceSum", "ReduceMean", "ReduceMin", "ReduceMax"} {
					results = append(results, f.Op(op, x, []int{1}))
				}
				for _, k := range []int{1, 3, min(dims[1], 9), dims[1]/2 + 1} {
					results = slices.Concat(results, f.Ops("TopK", 2, x, []int{k}, axis), f.Ops("TopK", 2, x, []int{k}, axis, attrs{"largest": 0}))
				}
				few := f.Op("Slice", x, []int{0}, []int{7}, []int{1})
				return append(results, f.Op("ArgMax", x, axis), f.Op("ArgMin", x, axis), f.Op("CumSum", x, 1),
					f.Op("ReduceProd", few, []int{1}), f.Op("NonZero", x))
			})
		}
	}
}

func TestSortingWideIntegers(t *testing.T) {
	likeRef(t, "unique", func(f *fixture) []string {
		return slices.Concat(f.Ops("Unique", 4, f.feed(positions(1, 40, 300))), f.Ops("Unique", 4, f.feed(positions(1, 1<<40, 300))))
	})
}

func TestShortRows(t *testing.T) {
	for _, n := range []int{1, 3, 15, 16} {
		likeRef(t, fmt.Sprint(n), func(f *fixture) []string {
			x := f.feed(rough(2, true, 2, 301, n), 1)
			norm := f.Op("LayerNormalization", x, noise(3, n).in(), noise(4, n).in())
			return []string{f.Op("Softmax", x), f.Op("LogSoftmax", x), f.Op("Tanh", norm)}
		})
	}
}

func TestElementsByIndex(t *testing.T) {
	for axis := range 3 {
		for _, element := range []dtype.Type{dtype.F32, dtype.I16} {
			likeRef(t, fmt.Sprint(element, " on ", axis), func(f *fixture) (results []string) {
				x, updates := f.feed(rough(1, true, 5, 7, 19).Cast(element)), f.feed(rough(2, false, 4, 6, 19).Cast(element))
				repeated := f.Op("Expand", f.feed(positions(3, 5, 4, 6, 1)), []int{4, 6, 19})
				for _, indices := range []string{f.feed(positions(4, 5, 4, 6, 19).Cast(dtype.I32)), repeated} {
					results = append(results, f.Op("GatherElements", x, indices, attrs{"axis": axis}))
					for _, how := range []string{"none", "add", "max"} {
						results = append(results, f.Op("ScatterElements", x, indices, updates, attrs{"axis": axis, "reduction": how}))
					}
				}
				return results
			})
		}
	}
	refuse(t, "out of range", 22, func(f *fixture) string {
		return f.Op("GatherElements", f.feed(rough(1, false, 9, 11)), f.feed(positions(1, 20, 9, 11)))
	})
}

func TestMovesOfWords(t *testing.T) {
	for _, width := range []int{5, 16, 53} {
		likeRef(t, fmt.Sprint(width), func(f *fixture) (results []string) {
			x := f.feed(rough(1, true, 2, 4, 9, width), 3)
			for _, k := range []int{-100, -2, 0, 7, math.MaxInt64} {
				results = append(results, f.Op("Trilu", x, k), f.Op("Trilu", x, k, attrs{"upper": 0}))
			}
			for _, scale := range []float64{0.4, 2, 3} {
				for _, mode := range []string{"nearest", "linear", "cubic"} {
					results = append(results, f.Op("Resize", x, "", []float64{1, 1, scale, scale}, attrs{"mode": mode}))
				}
			}
			pairs := f.Op("Reshape", x, []int{-1, 2})
			return append(results, f.Op("Slice", x, []int{0}, []int{99}, []int{3}, []int{2}), f.Op("DepthToSpace", x, attrs{"blocksize": 2}),
				f.Op("Slice", pairs, []int{1}, []int{-3}, []int{1}, []int{-1}), f.Op("Pad", x, []int{0, 0, 3, 4, 0, 0, 1, 2}, attrs{"mode": "reflect"}))
		})
	}
}

func TestWindowsOverFewChannels(t *testing.T) {
	for i, c := range []struct{ image, kernel, strides, dilations, pads []int }{
		{[]int{1, 37, 301}, []int{3, 3}, []int{1, 1}, []int{1, 1}, []int{1, 1, 1, 1}},
		{[]int{3, 21, 45}, []int{5, 7}, []int{1, 1}, []int{2, 1}, []int{2, 3, 0, 1}},
		{[]int{2, 20, 67}, []int{3, 4}, []int{2, 3}, []int{1, 2}, []int{0, 2, 1, 3}},
		{[]int{3, 9, 40}, []int{2, 2}, []int{2, 2}, []int{1, 1}, []int{0, 0, 0, 0}},
		{[]int{9, 11, 12}, []int{5, 5}, []int{1, 1}, []int{1, 1}, []int{2, 2, 2, 2}},
		{[]int{1, 5003}, []int{9}, []int{2}, []int{1}, []int{4, 4}},
	} {
		likeRef(t, fmt.Sprint(i), func(f *fixture) []string {
			x, channels := f.feed(rough(1, true, append([]int{2}, c.image...)...), len(c.image)), c.image[0]
			w := attrs{"kernel_shape": c.kernel, "strides": c.strides, "dilations": c.dilations, "pads": c.pads}
			conv := func(multiplier int) string {
				filters := rough(2, false, append([]int{channels * multiplier, 1}, c.kernel...)...)
				return f.Op("Relu", f.Op("Conv", x, filters, noise(3, channels*multiplier).in(), w, attrs{"group": channels}))
			}
			return append(f.Ops("MaxPool", 2, x, w), f.Ops("MaxPool", 2, f.Op("Cast", x, attrs{"to": dtype.I8}), w)[1],
				f.Op("MaxPool", x, w, attrs{"ceil_mode": 1}), f.Op("AveragePool", x, w, attrs{"ceil_mode": 1}),
				f.Op("AveragePool", x, w, attrs{"count_include_pad": 1}), conv(1), conv(2), conv(3))
		})
	}
}

func TestProductsThatAreNotPacked(t *testing.T) {
	for _, d := range [][4]int{{70, 4, 4, 1}, {3, 2, 3, 5}, {3, 1, 67, 131}, {2, 4, 9, 2100}, {2, 131, 19, 1}, {2, 70, 1, 1}, {1, 15, 70, 45}} {
		for _, element := range []dtype.Type{dtype.F32, dtype.F64, dtype.I32} {
			likeRef(t, fmt.Sprint(element, d), func(f *fixture) []string {
				feed := func(dims ...int) string {
					return f.feed(rough(uint64(len(f.inputs)), len(f.inputs) == 0, dims...).Cast(element))
				}
				a, transposed := feed(d[0], d[1], d[2]), f.Op("Transpose", feed(d[0], d[3], d[2]), attrs{"perm": []int{0, 2, 1}})
				return []string{f.Op("Abs", f.Op("Add", f.Op("MatMul", a, feed(d[0], d[2], d[3])), feed(d[1], d[3]))), f.Op("MatMul", a, transposed)}
			})
		}
	}
}

func TestFourierAtAnyLength(t *testing.T) {
	for _, length := range []int{1, 2, 6, 37, 62, 74, 105, 128, 320} {
		for _, element := range []dtype.Type{dtype.F32, dtype.F64} {
			likeRef(t, fmt.Sprint(element, " ", length), func(f *fixture) (results []string) {
				for parts := 1; parts <= 2; parts++ {
					x := f.feed(noise(1, 2*length*parts).in(2, length, parts).Cast(element), 1)
					results = append(results, f.Op("DFT", x), f.Op("DFT", x, attrs{"inverse": 1}))
				}
				return append(results, f.Op("DFT", f.feed(noise(2, length).in(1, length, 1).Cast(element), 1), attrs{"onesided": 1}))
			}, kntest.WithTolerance(0, map[dtype.Type]float64{dtype.F32: 1e-4, dtype.F64: 1e-11}[element]))
		}
	}
}

// No matrix could serve as the reference here. An impulse at position 3 has the powers of a root as its transform.
func TestFourierOfLongSignals(t *testing.T) {
	for _, length := range []int{160000, 100003} {
		f, signals := newFixture(22, true), make(f32, 2*length)
		signals[3], signals[length] = 1, float32(math.NaN())
		y := f.Op("DFT", f.feed(signals.in(2, length, 1), 1))
		m := must(kn.OpenBytes(f.Output(y).Encode()))(t)
		defer m.Close()
		got := must(tensor.Data[float32](must(m.Run(t.Context(), f.inputs))(t)[y]))(t)
		for bin := range length {
			want := cmplx.Rect(1, -2*math.Pi*3*float64(bin)/float64(length))
			if z := complex(float64(got[2*bin]), float64(got[2*bin+1])); !(cmplx.Abs(z-want) < 1e-6) || !math.IsNaN(float64(got[2*(length+bin)])) {
				t.Fatalf("bin %d of %d is %v, not %v; or with a NaN it is a number", bin, length, z, want)
			}
		}
	}
}

func TestRegionsAndPatches(t *testing.T) {
	regions := f32{0.3, 1, 9.5, 7, -4, -3, 2, 30, 5, 5, 5, 5, 8, 9, 2, 3, 20, 20, 40, 40}.in(5, 4)
	for _, mode := range []string{"avg", "max"} {
		for _, ratio := range []int{0, 3} {
			likeRef(t, fmt.Sprint(mode, ratio), func(f *fixture) []string {
				how := attrs{"mode": mode, "sampling_ratio": ratio, "output_height": 3, "output_width": 2}
				return []string{f.Op("RoiAlign", f.feed(rough(1, true, 2, 11, 12, 13)), f.feed(regions), i64{0, 1, 1, 0, 1}.in(), how)}
			})
		}
	}
	likeORT(t, "patches", 18, func(f *fixture) []string {
		return []string{
			f.Op("Col2Im", f.feed(rough(1, true, 2, 12, 6*19)), []int{7, 19}, []int{2, 3}, attrs{"pads": []int{0, 1, 0, 1}}),
			f.Op("Col2Im", f.feed(rough(2, false, 1, 8, 3*5)), []int{8, 17}, []int{2, 2}, attrs{"strides": []int{2, 3}, "dilations": []int{2, 2}}),
		}
	})
}

func TestSuppressionOfManyBoxes(t *testing.T) {
	for centred := range 2 {
		likeORT(t, fmt.Sprint(centred), 18, func(f *fixture) []string {
			boxes, scores := f.Op("Abs", f.feed(noise(1, 2*203*4).in(2, 203, 4))), f.feed(rough(2, false, 2, 3, 203))
			// Small boxes that lie far apart are kept in many strips.
			places := f.Op("Mul", f.feed(noise(3, 2*203).in(2, 203, 1)), f32{9, 0, 9 - 9*float32(centred), 0}.in())
			how := attrs{"center_point_box": centred}
			return []string{
				f.Op("NonMaxSuppression", f.Op("Add", boxes, places), scores, []int{1000}, []float64{0.05}, how),
				f.Op("NonMaxSuppression", boxes, scores, []int{1000}, []float64{0.3}, how),
				f.Op("NonMaxSuppression", boxes, scores, []int{5}, []float64{0.6}, []float64{1.5}, how),
			}
		})
	}
}

// spellings of masked attention give their result for [1, heads, tokens, depth].
var spellings = map[string]func(f *fixture, q, k, v string) string{
	"a causal flag": func(f *fixture, q, k, v string) string { return f.Op("Attention", q, k, v, attrs{"is_causal": 1}) },
	"a window": func(f *fixture, q, k, v string) string {
		f.Opsets[0].Version = 25
		return f.Op("Attention", q, k, v, attrs{"left_window_size": 70, "right_window_size": 3})
	},
	"causal and padded": func(f *fixture, q, k, v string) string {
		isReal := f.Op("Greater", f.Op("Range", 0, f.Op("Gather", f.Op("Shape", q), 2), 1), 1)
		return f.Op("Attention", q, k, v, isReal, attrs{"is_causal": 1})
	},
	"no mask":      func(f *fixture, q, k, v string) string { return spelt(f, q, k, v, func(s string) string { return s }) },
	"where -inf":   byWhere(math.Inf(-1)),
	"where -1e9":   byWhere(-1e9),
	"where lowest": byWhere(-math.MaxFloat32),
}

func spelt(f *fixture, q, k, v string, masked func(scores string) string) string {
	scores := f.Op("Mul", f.Op("MatMul", q, f.Op("Transpose", k, attrs{"perm": []int{0, 1, 3, 2}})), 0.3)
	return f.Op("MatMul", f.Op("Softmax", masked(scores)), v)
}

// byWhere lets a query see only the keys before it, and so the first sees none.
func byWhere(filler float64) func(f *fixture, q, k, v string) string {
	return func(f *fixture, q, k, v string) string {
		at := f.Op("Range", 0, f.Op("Gather", f.Op("Shape", q), 2), 1)
		sees := f.Op("Less", at, f.Op("Unsqueeze", at, []int{1}))
		return spelt(f, q, k, v, func(scores string) string { return f.Op("Where", sees, scores, filler) })
	}
}

func attending(f *fixture, spelling string, heads, tokens, withNaN int) string {
	f.Opsets[0].Version = 23
	var parts [3]string
	for i := range parts {
		name := "qkv"[i : i+1]
		parts[i], f.inputs[name] = f.Input(name, dtype.F32, 1, heads, "tokens", 8), rough(uint64(i), i == withNaN, 1, heads, tokens, 8)
	}
	return spellings[spelling](f, parts[0], parts[1], parts[2])
}

func TestMaskedKeysAreSkipped(t *testing.T) {
	for spelling := range spellings {
		for _, c := range [][3]int{{2, 3, 1}, {2, 203, 0}, {2, 203, 1}, {2, 203, 2}, {1, 1100, -1}} {
			t.Run(fmt.Sprint(spelling, c), func(t *testing.T) {
				f := newFixture(23, true)
				f.Output(attending(f, spelling, c[0], c[1], c[2]))
				kntest.TestAll(t, must(onnx.ImportFS(f.FS(), onnxtest.File))(t), f.inputs, nil)
			})
		}
	}
}

// Queries that see no key are found by counting if the mask is one of keys, and otherwise by looking at all of it.
func TestAMaskOfKeysHidesTheSameQueriesAsAWholeOne(t *testing.T) {
	const batch, heads, queries, keys = 3, 2, 9, 12
	mask := noise(4, batch*keys)
	for i := range mask {
		if i%keys < 2*(i/keys) || i%7 > 3 {
			mask[i] = float32(math.Inf(-1))
		}
	}
	var whole f32
	for row := range slices.Chunk(mask, keys) {
		whole = append(whole, slices.Repeat(row, queries)...)
	}
	for _, options := range []attrs{{"is_causal": 1}, {"left_window_size": 1}, {"left_window_size": 1, "right_window_size": 1}} {
		for _, filled := range []any{"", []int{12, 0, 5}} {
			attend := func(f *fixture, mask *tensor.Tensor) string {
				cache := func(seed uint64) string { return f.feed(rough(seed, false, batch, 1, keys, 4)) }
				return f.Op("Attention", f.feed(rough(1, false, batch, heads, queries, 4)), cache(2), cache(3), mask, "", "", filled, options)
			}
			judge := newFixture(25, false)
			y := attend(judge, whole.in(batch, 1, queries, keys))
			judge.Output(y)
			model := must(kn.OpenBytes(judge.Encode()))(t)
			want := must(model.Run(t.Context(), judge.inputs))(t)[y]
			model.Close()
			f := newFixture(25, false)
			y = attend(f, mask.in(batch, 1, 1, keys))
			f.Output(y)
			kntest.TestAll(t, must(onnx.ImportFS(f.FS(), onnxtest.File))(t), f.inputs, kn.Tensors{y: want})
		}
	}
}

func TestAttentionTakesLinearMemory(t *testing.T) {
	const tokens = 4096
	for spelling := range spellings {
		f := newFixture(23, true)
		f.Output(attending(f, spelling, 1, tokens, -1))
		m := must(kn.OpenBytes(f.Encode(), kn.WithThreads(2), kn.WithLimits(limits.Set{MemoryBytes: tokens * tokens / 2})))(t)
		if _, err := m.Run(t.Context(), f.inputs); err != nil {
			t.Errorf("%s: %v, with the kernels %q", spelling, err, m.Kernels())
		}
		m.Close()
	}
}

func TestConcatOfManySymbolicLengths(t *testing.T) {
	f := newFixture(22, false)
	var parts []any
	var want f32
	for i := range 300 {
		values := noise(uint64(i), i%4)
		name := fmt.Sprint("part", i)
		parts, want = append(parts, f.Input(name, dtype.F32, fmt.Sprint("n", i))), append(want, values...)
		f.inputs[name] = values.in(len(values))
	}
	y := f.Op("Concat", append(parts, attrs{"axis": 0})...)
	f.Output(y)
	kntest.TestAll(t, must(onnx.ImportFS(f.FS(), onnxtest.File))(t), f.inputs, kn.Tensors{y: want.in()})
}
