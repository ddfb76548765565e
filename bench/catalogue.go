package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/testing/onnxtest"
	"github.com/kn/kn/tensor"
)

type attrs = onnxtest.Attrs

// A list gathers the cases of the sweep over operators. Each makes its work grow with the sample's n.
type list []operatorCase

func (l *list) addMany(name string, build func(s *sample) []string) {
	*l = append(*l, operatorCase{name, build})
}

func (l *list) add(name string, build func(s *sample) string) {
	l.addMany(name, func(s *sample) []string { return []string{build(s)} })
}

func catalogue() (l list) {
	l.addElementwise()
	l.addReductions()
	l.addMoves()
	l.addSelections()
	l.addWindows()
	l.addProducts()
	l.addSequences()
	return l
}

const f32, f64, i32, i64, u8, boolean = dtype.F32, dtype.F64, dtype.I32, dtype.I64, dtype.U8, dtype.Bool

func (l *list) addElementwise() {
	each := func(ops string, operands int, types ...dtype.Type) {
		for op := range strings.FieldsSeq(ops) {
			for _, t := range types {
				l.add(fmt.Sprint(op, " ", t), func(s *sample) string {
					var args []any
					for range operands {
						args = append(args, s.of(t, 256*s.n, 1024))
					}
					return s.Op(op, args...)
				})
			}
		}
	}
	each("Acos Asin Asinh Atan Atanh Ceil Celu Cos Cosh Elu Erf Gelu HardSigmoid HardSwish LeakyRelu Mish Round "+
		"Selu Shrink Sinh Softplus Softsign Tan ThresholdedRelu IsNaN IsInf", 1, f32)
	each("Exp Floor Log Reciprocal Sigmoid Sin Sqrt Tanh Relu", 1, f32, f64)
	each("Abs Neg Sign", 1, f32, i32, i64)
	each("Add Sub Mul Div Max Equal Less", 2, f32, f64, i32, i64)
	each("Pow PRelu Mean", 2, f32)
	each("Mod BitwiseAnd", 2, i32, i64, u8)
	each("Not", 1, boolean)
	each("And Or Xor", 2, boolean)
	for _, t := range []dtype.Type{f32, i64, u8} {
		l.add(fmt.Sprint("Where ", t), func(s *sample) string {
			return s.Op("Where", s.of(boolean, 256*s.n, 1024), s.of(t, 256*s.n, 1024), s.of(t, 1024))
		})
		l.add(fmt.Sprint("Clip ", t), func(s *sample) string {
			return s.Op("Clip", s.of(t, 256*s.n, 1024), s.draw(t, 0, 0.5), s.draw(t, 50, 60))
		})
	}
	for _, pair := range [][2]dtype.Type{
		{f32, i32}, {f32, i64}, {f32, boolean}, {f32, u8}, {f32, f64}, {f32, dtype.F16}, {f64, f32}, {i64, f32}, {i64, i32},
		{i64, boolean}, {i32, i64}, {i32, f32}, {boolean, f32}, {boolean, i64}, {u8, f32}, {dtype.I16, f32},
	} {
		l.add(fmt.Sprint("Cast ", pair[0], " to ", pair[1]), func(s *sample) string {
			return s.Op("Cast", s.of(pair[0], 256*s.n, 1024), attrs{"to": pair[1]})
		})
	}
	l.add("Add by pixel's colour", func(s *sample) string { return s.Op("Add", s.x(240*s.n, 320, 3), s.x(3)) })
	l.add("Mul by pixel", func(s *sample) string { return s.Op("Mul", s.x(240*s.n, 320, 3), s.x(240*s.n, 320, 1)) })
	l.add("Mul by channel", func(s *sample) string { return s.Op("Mul", s.x(s.n, 1280, 7, 7), s.x(s.n, 1280, 1, 1)) })
	l.add("Sub of all pairs", func(s *sample) string { return s.Op("Sub", s.x(512*s.n, 1), s.x(1, 512)) })
	l.add("QuantizeLinear", func(s *sample) string {
		return s.Op("QuantizeLinear", s.x(256*s.n, 1024), 0x1p-6, tensor.Scalar[uint8](128))
	})
	l.add("DequantizeLinear", func(s *sample) string {
		return s.Op("DequantizeLinear", s.of(u8, 256*s.n, 1024), 0.01, tensor.Scalar[uint8](128))
	})
}

// A layout is a shape, of which the first size grows, and the axis that is worked along.
type layout struct {
	name string
	dims []int
	axis int
}

var layouts = []layout{
	{"long rows", []int{256, 1024}, 1}, {"rows of 80", []int{3200, 80}, 1}, {"rows of 4", []int{65536, 4}, 1},
	{"planes", []int{1, 21, 112, 112}, 1},
}

func (y layout) input(s *sample, t dtype.Type) string {
	return s.of(t, append([]int{y.dims[0] * s.n}, y.dims[1:]...)...)
}

func (l *list) addReductions() {
	each := func(ops string, layouts []layout, t dtype.Type, operands func(axis int) any) {
		for op := range strings.FieldsSeq(ops) {
			for _, y := range layouts {
				l.add(fmt.Sprint(op, " ", t, " over ", y.name), func(s *sample) string { return s.Op(op, y.input(s, t), operands(y.axis)) })
			}
		}
	}
	axes, attribute := func(axis int) any { return []int{axis} }, func(axis int) any { return attrs{"axis": axis} }
	each("ReduceSum ReduceMean ReduceMax ReduceMin ReduceL2 ReduceLogSumExp", layouts, f32, axes)
	each("ReduceSum ReduceMax", layouts, i64, axes)
	each("ReduceSum ReduceMax", layouts[:1], f64, axes)
	each("ReduceProd", layouts[2:], f32, axes)
	each("ArgMax Softmax LogSoftmax LpNormalization", layouts, f32, attribute)
	each("Hardmax ArgMin", layouts[1:2], f32, attribute)
	each("CumSum", layouts, f32, func(axis int) any { return axis })
	each("CumSum", layouts[:1], i64, func(axis int) any { return axis })
	for _, y := range layouts[:3] {
		l.add("LayerNormalization over "+y.name, func(s *sample) string {
			return s.Op("LayerNormalization", y.input(s, f32), s.weight(y.dims[1]), s.weight(y.dims[1]))
		})
	}
	l.add("InstanceNormalization", func(s *sample) string {
		return s.Op("InstanceNormalization", s.x(s.n, 64, 64, 64), s.weight(64), s.weight(64))
	})
	l.add("GroupNormalization", func(s *sample) string {
		return s.Op("GroupNormalization", s.x(s.n, 64, 64, 64), s.weight(64), s.weight(64), attrs{"num_groups": 8})
	})
	l.add("BatchNormalization", func(s *sample) string {
		return s.Op("BatchNormalization", s.x(s.n, 64, 64, 64), s.weight(64), s.weight(64), s.weight(64), s.draw(f32, 1, 2, 64))
	})
	l.add("LRN", func(s *sample) string { return s.Op("LRN", s.x(s.n, 64, 27, 27), attrs{"size": 5}) })
	l.add("GlobalAveragePool", func(s *sample) string { return s.Op("GlobalAveragePool", s.x(4*s.n, 1280, 7, 7)) })
}

func (l *list) addMoves() {
	for _, t := range []dtype.Type{f32, u8} {
		l.add(fmt.Sprint("Transpose pixels to planes ", t), func(s *sample) string {
			return s.Op("Transpose", s.of(t, s.n, 320, 320, 3), attrs{"perm": []int{0, 3, 1, 2}})
		})
		l.add(fmt.Sprint("Transpose a matrix ", t), func(s *sample) string { return s.Op("Transpose", s.of(t, 500*s.n, 500)) })
	}
	l.add("Transpose heads", func(s *sample) string {
		return s.Op("Transpose", s.x(s.n, 256, 12, 64), attrs{"perm": []int{0, 2, 1, 3}})
	})
	for _, width := range []int{1, 4, 256} {
		rows := 1 << 17 / width
		l.add(fmt.Sprint("Concat rows of ", width), func(s *sample) string {
			return s.Op("Concat", s.x(rows*s.n, width), s.x(rows*s.n, width), attrs{"axis": 1})
		})
		l.addMany(fmt.Sprint("Split into rows of ", width), func(s *sample) []string {
			return s.Ops("Split", 2, s.x(rows*s.n, 2*width), attrs{"axis": 1, "num_outputs": 2})
		})
		l.add(fmt.Sprint("Gather rows of ", width), func(s *sample) string { return s.Op("Gather", s.x(rows, width), s.indices(rows, rows*s.n)) })
	}
	l.add("Slice every other", func(s *sample) string {
		return s.Op("Slice", s.x(3*s.n, 320, 320), []int{0, 0}, []int{320, 320}, []int{1, 2}, []int{2, 2})
	})
	l.add("Slice backwards", func(s *sample) string {
		return s.Op("Slice", s.x(256*s.n, 1024), []int{-1}, []int{-2000}, []int{1}, []int{-1})
	})
	for _, mode := range []string{"constant", "reflect", "edge"} {
		l.add("Pad "+mode, func(s *sample) string {
			return s.Op("Pad", s.x(s.n, 64, 64, 64), []int{0, 0, 1, 1, 0, 0, 1, 1}, attrs{"mode": mode})
		})
	}
	l.add("Tile", func(s *sample) string { return s.Op("Tile", s.x(64*s.n, 256), []int{4, 4}) })
	l.add("Expand", func(s *sample) string { return s.Op("Expand", s.x(512*s.n, 1), []int{1, 512}) })
	l.add("DepthToSpace", func(s *sample) string {
		return s.Op("DepthToSpace", s.x(s.n, 48, 64, 64), attrs{"blocksize": 2, "mode": "CRD"})
	})
	l.add("SpaceToDepth", func(s *sample) string { return s.Op("SpaceToDepth", s.x(s.n, 3, 320, 320), attrs{"blocksize": 2}) })
	l.add("Trilu", func(s *sample) string { return s.Op("Trilu", s.x(s.n, 512, 512)) })
	l.add("OneHot", func(s *sample) string { return s.Op("OneHot", s.indices(80, 3200*s.n), 80, []float64{0, 1}) })
	l.add("ReverseSequence", func(s *sample) string { return s.Op("ReverseSequence", s.x(64, 16*s.n, 256), s.indices(64, 16*s.n)) })
	for _, c := range []struct {
		mode           string
		channels, side int
		scale          float64
	}{{"nearest", 64, 32, 2}, {"nearest", 3, 200, 1.5}, {"linear", 64, 32, 2}, {"linear", 3, 200, 1.5}, {"linear", 3, 600, 0.375}, {"cubic", 3, 128, 2}} {
		l.add(fmt.Sprint("Resize ", c.mode, " ", c.channels, " channels by ", c.scale), func(s *sample) string {
			return s.Op("Resize", s.x(s.n, c.channels, c.side, c.side), "", []float64{1, 1, c.scale, c.scale}, attrs{"mode": c.mode})
		})
	}
	for _, channels := range []int{3, 32} {
		l.add(fmt.Sprint("GridSample ", channels, " channels"), func(s *sample) string { return s.Op("GridSample", s.x(s.n, channels, 96, 96), s.x(s.n, 96, 96, 2)) })
	}
}

func (l *list) addSelections() {
	for _, y := range layouts {
		l.addMany("TopK over "+y.name, func(s *sample) []string { return s.Ops("TopK", 2, y.input(s, f32), []int{3}, attrs{"axis": y.axis}) })
	}
	l.addMany("TopK of half", func(s *sample) []string { return s.Ops("TopK", 2, s.x(s.n, 6000), []int{3000}) })
	l.add("NonZero", func(s *sample) string { return s.Op("NonZero", s.of(boolean, 128*s.n, 512)) })
	l.add("Compress", func(s *sample) string {
		return s.Op("Compress", s.x(20000*s.n, 4), s.of(boolean, 20000*s.n), attrs{"axis": 0})
	})
	l.addMany("Unique", func(s *sample) []string { return s.Ops("Unique", 4, s.indices(1000, 10000*s.n)) })
	for axis := range 2 {
		l.add(fmt.Sprint("GatherElements on axis ", axis), func(s *sample) string {
			return s.Op("GatherElements", s.x(256*s.n, 512), s.indices(256, 256*s.n, 512), attrs{"axis": axis})
		})
		l.add(fmt.Sprint("ScatterElements on axis ", axis), func(s *sample) string {
			return s.Op("ScatterElements", s.x(256*s.n, 512), s.indices(256, 256*s.n, 512), s.x(256*s.n, 512), attrs{"axis": axis, "reduction": "add"})
		})
	}
	l.add("GatherND", func(s *sample) string { return s.Op("GatherND", s.x(128, 128, 8), s.indices(128, 20000*s.n, 2)) })
	l.add("ScatterND", func(s *sample) string {
		return s.Op("ScatterND", s.x(128, 128, 8), s.indices(128, 20000*s.n, 2), s.x(20000*s.n, 8), attrs{"reduction": "add"})
	})
	l.add("NonMaxSuppression", func(s *sample) string {
		return s.Op("NonMaxSuppression", s.of(f32, 1, 2000, 4), s.x(1, 8*s.n, 2000), []int{100}, []float64{0.5}, []float64{0.5})
	})
	for _, mode := range []string{"avg", "max"} {
		l.add("RoiAlign "+mode, func(s *sample) string {
			s.Opsets[0].Version = 16 // ONNX Runtime lacks the later ones
			regions := s.Op("Add", s.feed(s.draw(f32, 0, 10, 20*s.n, 4)), []float64{0, 0, 20, 20})
			return s.Op("RoiAlign", s.x(1, 64, 32, 32), regions, s.indices(1, 20*s.n), attrs{"output_height": 7, "output_width": 7, "sampling_ratio": 2, "mode": mode})
		})
	}
}

func (l *list) addWindows() {
	for _, image := range [][]int{{1, 320, 320}, {3, 224, 224}, {64, 56, 56}} {
		for _, w := range [][2]int{{2, 2}, {3, 1}, {3, 2}, {7, 1}} {
			channels, name := image[0], fmt.Sprintf(" %dx%[1]d by %d on %d channels", w[0], w[1], image[0])
			window := func() attrs {
				return attrs{"kernel_shape": []int{w[0], w[0]}, "strides": []int{w[1], w[1]}, "pads": slices.Repeat([]int{(w[0] - 1) / 2}, 4)}
			}
			x := func(s *sample) string { return s.x(append([]int{s.n}, image...)...) }
			l.add("MaxPool"+name, func(s *sample) string { return s.Op("MaxPool", x(s), window()) })
			l.add("AveragePool"+name, func(s *sample) string { return s.Op("AveragePool", x(s), window()) })
			l.add("depthwise Conv"+name, func(s *sample) string {
				return s.Op("Conv", x(s), s.weight(channels, 1, w[0], w[0]), window(), attrs{"group": channels})
			})
		}
	}
	l.add("Conv of one long line", func(s *sample) string { return s.Op("Conv", s.x(1, 1, 48000*s.n), s.weight(1, 1, 63)) })
	l.add("Conv to 3 channels", func(s *sample) string { return s.Op("Conv", s.x(s.n, 32, 96, 96), s.weight(3, 32, 3, 3)) })
	l.add("Conv in 8 groups", func(s *sample) string {
		return s.Op("Conv", s.x(s.n, 64, 40, 40), s.weight(64, 8, 3, 3), attrs{"group": 8})
	})
	l.add("Conv in 3 dimensions", func(s *sample) string { return s.Op("Conv", s.x(s.n, 16, 12, 20, 20), s.weight(16, 16, 3, 3, 3)) })
	l.add("ConvTranspose", func(s *sample) string {
		return s.Op("ConvTranspose", s.x(s.n, 32, 32, 32), s.weight(32, 16, 4, 4), attrs{"strides": []int{2, 2}})
	})
	l.addMany("MaxPool with indices", func(s *sample) []string {
		return s.Ops("MaxPool", 2, s.x(s.n, 32, 64, 64), attrs{"kernel_shape": []int{3, 3}, "strides": []int{2, 2}, "pads": []int{1, 1, 1, 1}})
	})
	l.add("Col2Im", func(s *sample) string {
		return s.Op("Col2Im", s.x(s.n, 16*16, 31*31), []int{64, 64}, []int{4, 4}, attrs{"strides": []int{2, 2}})
	})
}

func (l *list) addProducts() {
	for _, d := range [][4]int{{8000, 3, 3, 3}, {2000, 8, 8, 8}, {16, 1, 64, 512}, {16, 512, 64, 1}, {12, 64, 64, 64}} {
		l.add(fmt.Sprintf("MatMul of %d times %dx%dx%d", d[0], d[1], d[2], d[3]), func(s *sample) string {
			return s.Op("MatMul", s.x(d[0]*s.n, d[1], d[2]), s.x(d[0]*s.n, d[2], d[3]))
		})
	}
	for _, t := range []dtype.Type{f32, f64, i32} {
		l.add(fmt.Sprint("MatMul by weights ", t), func(s *sample) string { return s.Op("MatMul", s.of(t, 64*s.n, 256), s.draw(t, -3, 3, 256, 256)) })
	}
	l.add("MatMul of points by a rotation", func(s *sample) string { return s.Op("MatMul", s.x(50000*s.n, 3), s.weight(3, 3)) })
	l.add("MatMul by a vector", func(s *sample) string { return s.Op("MatMul", s.x(1000*s.n, 384), s.weight(384)) })
	l.add("Einsum of rows' dot products", func(s *sample) string {
		return s.Op("Einsum", s.x(1000*s.n, 128), s.x(1000*s.n, 128), attrs{"equation": "ij,ij->i"})
	})
	for causal := range 2 {
		l.add("Attention"+strings.Repeat(", causal", causal), func(s *sample) string {
			return s.Op("Attention", s.x(s.n, 2, 512, 64), s.x(s.n, 2, 512, 64), s.x(s.n, 2, 512, 64), attrs{"is_causal": causal})
		})
	}
	for interleaved := range 2 {
		l.add("RotaryEmbedding"+strings.Repeat(", interleaved", interleaved), func(s *sample) string {
			return s.Op("RotaryEmbedding", s.x(s.n, 16, 256, 64), s.x(s.n, 256, 32), s.x(s.n, 256, 32), attrs{"interleaved": interleaved})
		})
	}
}

func (l *list) addSequences() {
	for _, length := range []int{64, 400, 512, 1024} {
		l.add(fmt.Sprint("DFT of ", length), func(s *sample) string { return s.Op("DFT", s.x(16384/length*s.n, length, 2)) })
	}
	// In f32, ONNX Runtime is too far off at such lengths for the engines to agree.
	l.add("DFT of a prime length", func(s *sample) string { return s.Op("DFT", s.of(f64, 16*s.n, 1009, 2)) })
	l.add("DFT of a whole signal", func(s *sample) string { return s.Op("DFT", s.of(f64, 1, 16000*s.n, 1), attrs{"onesided": 1}) })
	l.add("STFT", func(s *sample) string { return s.Op("STFT", s.x(1, 16000*s.n, 1), 160, s.weight(512)) })
	for _, layer := range []struct {
		op    string
		gates int
	}{{"RNN", 1}, {"GRU", 3}, {"LSTM", 4}} {
		for _, hidden := range []int{16, 128} {
			l.add(fmt.Sprint(layer.op, " of ", hidden), func(s *sample) string {
				width, options := layer.gates*hidden, attrs{"hidden_size": hidden}
				if layer.op == "GRU" {
					options["linear_before_reset"] = 1 // as PyTorch and Keras export it
				}
				return s.Op(layer.op, s.x(8192/hidden*s.n, 1, hidden), s.weight(1, width, hidden), s.weight(1, width, hidden), options)
			})
		}
	}
}
