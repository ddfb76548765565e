package importer_test

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"regexp"
	"slices"
	"testing"

	"github.com/kn/kn"
	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/core/array"
	"github.com/kn/kn/internal/testing/onnxtest"
	"github.com/kn/kn/kntest"
	"github.com/kn/kn/onnx"
	"github.com/kn/kn/runtime/cpu"
	"github.com/kn/kn/runtime/ref"
	"github.com/kn/kn/tensor"
)

// A byteNet builds networks in the form that quantizers write, for one type of activations.
type byteNet struct {
	*fixture
	*rand.Rand
	t dtype.Type
	// spread bounds the weights. At 0, each is at an end of its type's range.
	spread int
}

func (n byteNet) bytes(t dtype.Type, spread int, dims ...int) *tensor.Tensor {
	values := make(i32, array.Count(dims))
	for i := range values {
		if values[i] = int32(n.IntN(2)*255 - 128); spread > 0 {
			values[i] = int32(n.IntN(2*spread) - spread)
		}
		if t == dtype.U8 {
			values[i] += 128
		}
	}
	return tensor.Of(values, dims...).Cast(t)
}

func (n byteNet) zero() *tensor.Tensor { return n.bytes(n.t, 40) }

// round returns x as bytes, and as the floats that those stand for.
func (n byteNet) round(x string, scale float64, zero *tensor.Tensor) (bytes, floats string) {
	bytes = n.Op("QuantizeLinear", x, scale, zero)
	return bytes, n.Op("DequantizeLinear", bytes, scale, zero)
}

const inputScale = 0.02

func (n byteNet) input(dims ...int) string {
	return n.Op("DequantizeLinear", n.feed(n.bytes(n.t, min(n.spread, 1)*128, dims...), len(dims)-1), inputScale, n.zero())
}

// weights returns some that keep a sum of so many terms near 1, with a scale for each position on an axis, and a bias.
func (n byteNet) weights(t dtype.Type, axis int, dims ...int) (weights, bias string) {
	count := dims[axis]
	scales, biasScales, biases := make(f32, count), make(f32, count), make(i32, count)
	for i := range scales {
		scales[i] = (1 + n.Float32()) / float32(cmp.Or(n.spread, 220)) / float32(math.Sqrt(float64(array.Count(dims)/count)))
		biasScales[i], biases[i] = scales[i]*inputScale, int32(n.IntN(2000)-1000)
	}
	zeros := make(i8, count).in()
	if t == dtype.U8 {
		zeros = n.bytes(t, 30, count)
	}
	return n.Op("DequantizeLinear", n.bytes(t, n.spread, dims...), scales.in(), zeros, attrs{"axis": axis}),
		n.Op("DequantizeLinear", biases.in(), biasScales.in(), attrs{"axis": 0})
}

type convCase struct {
	image, filters []int
	attrs          attrs
}

var byteConvs = map[string]convCase{
	"stem":      {[]int{2, 3, 9, 11}, []int{20, 3, 3, 3}, attrs{"pads": []int{1, 1, 1, 1}, "strides": []int{2, 2}}},
	"pointwise": {[]int{1, 24, 5, 15}, []int{70, 24, 1, 1}, attrs{}},
	"winograd":  {[]int{2, 32, 7, 5}, []int{64, 32, 3, 3}, attrs{"pads": []int{1, 0, 2, 1}}},
	"dilated":   {[]int{1, 5, 8, 8}, []int{3, 5, 2, 3}, attrs{"dilations": []int{2, 2}, "auto_pad": "VALID"}},
	"grouped":   {[]int{1, 18, 4, 4}, []int{15, 6, 3, 3}, attrs{"group": 3, "pads": []int{1, 1, 1, 1}}},
	"volume":    {[]int{1, 4, 3, 4, 5}, []int{9, 4, 2, 2, 2}, attrs{"pads": []int{1, 0, 1, 0, 1, 0}}},
	"depthwise": {[]int{2, 24, 7, 70}, []int{24, 1, 3, 3}, attrs{"group": 24, "pads": []int{1, 1, 1, 1}}},
	"strided":   {[]int{1, 19, 9, 9}, []int{19, 1, 5, 5}, attrs{"group": 19, "pads": []int{2, 7, 6, 2}, "strides": []int{2, 3}}},
	"sparse":    {[]int{1, 3, 9, 9}, []int{3, 1, 3, 2}, attrs{"group": 3, "dilations": []int{2, 3}, "strides": []int{4, 1}}},
	"line":      {[]int{2, 8, 30}, []int{8, 1, 7}, attrs{"group": 8, "pads": []int{3, 3}}},
}

// eachByteNet builds a model for each type of activations and weights, and for weights of each range.
func eachByteNet(t *testing.T, name string, build func(n byteNet, weights dtype.Type), judge func(t *testing.T, f *fixture)) {
	for i, spread := range []int{20, 64, 128, 0} {
		for j, activations := range byteTypes {
			weights := byteTypes[(i+j+i/2)%2]
			t.Run(fmt.Sprint(name, " ", activations, weights, spread), func(t *testing.T) {
				f := newFixture(21, i%2 == 0)
				build(byteNet{f, rand.New(rand.NewPCG(uint64(i), uint64(j))), activations, spread}, weights)
				judge(t, f)
			})
		}
	}
}

// runOn returns a model's outputs and its kernels.
func (f *fixture) runOn(t *testing.T, backend *kn.Backend) (kn.Tensors, string) {
	m := must(kn.OpenFS(f.FS(), onnxtest.File, kn.WithBackend(backend)))(t)
	defer m.Close()
	return must(m.Run(t.Context(), f.inputs))(t), kernelsOf(t, m, backend, f.inputs)
}

func kernelsOf(t *testing.T, m *kn.Model, backend *kn.Backend, inputs kn.Tensors) string {
	if backend.Name() == "ref" {
		return ""
	}
	return must(m.Profile(t.Context(), inputs, 1))(t).String()
}

// inBytes holds the CPU to ref within so many steps, and to the bits of plain Go. No product or pool may be of floats.
func inBytes(steps float64) func(t *testing.T, f *fixture) {
	return func(t *testing.T, f *fixture) {
		want, _ := f.runOn(t, ref.New())
		got, profile := f.runOn(t, cpu.New(cpu.WithThreads(3)))
		t.Setenv("KN_CPU", "portable")
		plain, _ := f.runOn(t, cpu.New(cpu.WithThreads(1)))
		values := func(x *tensor.Tensor) []float64 { return must(tensor.Data[float64](x.Cast(dtype.F64)))(t) }
		for name := range want {
			if !slices.Equal(values(got[name]), values(plain[name])) {
				t.Errorf("%s differs between instruction sets", name)
			}
			if !slices.EqualFunc(values(got[name]), values(want[name]), func(x, y float64) bool { return math.Abs(x-y) <= steps }) {
				t.Errorf("%s is %v, want %v", name, values(got[name]), values(want[name]))
			}
			if slices.Min(values(want[name])) == slices.Max(values(want[name])) {
				t.Errorf("%s is the same everywhere", name)
			}
		}
		if regexp.MustCompile(` (conv|matmul)[ +]|pool f32`).MatchString(profile) {
			t.Errorf("the model does not stay in bytes:\n%s", profile)
		}
	}
}

func TestIntegerOperatorsAreExact(t *testing.T) {
	for name, c := range byteConvs {
		eachByteNet(t, name, func(n byteNet, weights dtype.Type) {
			x := n.feed(n.bytes(n.t, 0, c.image...), len(c.image)-1)
			sums := n.Op("ConvInteger", x, n.bytes(weights, n.spread, c.filters...), n.feed(n.bytes(n.t, 0), 0), n.bytes(weights, n.spread, c.filters[0]), c.attrs)
			// Offsets this large are not exact in a float.
			offsets := slices.Repeat(i32{1<<30 - 3}, c.filters[0]).in(append(c.filters[:1:1], slices.Repeat([]int{1}, len(c.image)-2)...)...)
			if n.spread < 100 {
				sums = n.Op("Add", sums, offsets)
			}
			n.Output(sums)
		}, inBytes(0))
	}
	for _, sizes := range [][3]int{{1, 300, 37}, {70, 13, 130}, {5, 1, 3}} {
		eachByteNet(t, fmt.Sprint(sizes), func(n byteNet, weights dtype.Type) {
			x := n.feed(n.bytes(n.t, 0, 2, sizes[0], sizes[1]), 1)
			n.Output(n.Op("MatMulInteger", x, n.bytes(weights, n.spread, sizes[1:]...), n.bytes(n.t, 0), n.bytes(weights, n.spread, sizes[2])))
		}, inBytes(0))
	}
}

func TestQuantizedGroupsAreWithinAStep(t *testing.T) {
	for name, c := range byteConvs {
		eachByteNet(t, name, func(n byteNet, t dtype.Type) {
			filters, bias := n.weights(t, 0, c.filters...)
			y := n.Op("Conv", n.input(c.image...), filters, bias, c.attrs)
			if n.spread > 50 {
				y = n.Op("Clip", n.Op("Relu", y), -1.0, 1.3)
			}
			bytes, _ := n.round(y, 0.021, n.zero())
			n.Output(bytes)
		}, inBytes(1))
	}
	eachByteNet(t, "gemm", func(n byteNet, t dtype.Type) {
		weights, bias := n.weights(t, 0, 21, 40)
		bytes, _ := n.round(n.Op("Gemm", n.input(3, 40), weights, bias, attrs{"transB": 1}), 0.03, n.zero())
		n.Output(bytes)
	}, inBytes(1))
	eachByteNet(t, "average", func(n byteNet, _ dtype.Type) {
		bytes, _ := n.round(n.Op("AveragePool", n.input(1, 12, 7, 7), attrs{"kernel_shape": []int{3, 2}, "strides": []int{2, 2}}), 0.011, n.zero())
		n.Output(bytes)
	}, inBytes(1))
}

func TestMovingAndActivatingBytesIsExact(t *testing.T) {
	eachByteNet(t, "", func(n byteNet, _ dtype.Type) {
		zero := n.zero()
		x := n.Op("DequantizeLinear", n.feed(n.bytes(n.t, 128, 1, 8, 6, 6), 3), 0.05, zero)
		_, pooled := n.round(n.Op("MaxPool", n.Op("Pad", x, []int{0, 0, 1, 1, 0, 0, 1, 1}), attrs{"kernel_shape": []int{3, 3}}), 0.05, zero)
		_, gate := n.round(n.Op("Sigmoid", x), 1.0/255, n.bytes(n.t, 0))
		_, gated := n.round(n.Op("Mul", x, gate), 0.031, n.zero())
		_, sum := n.round(n.Op("Add", pooled, n.input(1, 8, 6, 6)), 0.043, n.zero())
		joined, _ := n.round(n.Op("Concat", pooled, gated, sum, attrs{"axis": 1}), 0.05, zero)
		n.Output(joined)
	}, inBytes(0))
}

// Weights that a model rounds as it runs are constants too, and a bias that is no whole number of steps stays a float.
func TestQuantizationAwareExports(t *testing.T) {
	eachByteNet(t, "", func(n byteNet, _ dtype.Type) {
		_, weights := n.round(n.Const(floats(1, 6, 5)), 0.4, i8{0}.in())
		bytes, _ := n.round(n.Op("Add", n.Op("MatMul", n.input(9, 6), weights), floats(2, 5)), 0.0019, n.zero())
		n.Output(bytes)
	}, inBytes(1))
}

func TestBlockProductsHaveTheSameBitsInABatch(t *testing.T) {
	for _, c := range []nBits{{4, 32, 96, 19}, {4, 64, 1100, 70}, {8, 32, 41, 33}, {4, 16, 620, 16}, {2, 32, 64, 5}} {
		for level, dt := range map[int]dtype.Type{0: dtype.F32, 4: dtype.F32, 1: dtype.F16} {
			for _, zeros := range []any{"", c.zeros()} {
				const rows = 15
				f, x := newFixture(21, true), noise(1, rows*c.depth)
				f.Output(f.Op("Add", c.op(f.Model, dt, f.feed(x.in(rows, c.depth).Cast(dt), 1), zeros, attrs{"accuracy_level": min(level*4, 4)}), floats(2, c.cols).Cast(dt)))
				kntest.TestAll(t, must(onnx.ImportFS(f.FS(), onnxtest.File))(t), f.inputs, nil)
				batch, _ := f.runOn(t, cpu.New(cpu.WithThreads(3)))
				for _, row := range []int{0, 9, rows - 1} {
					f.inputs["x0"] = x[row*c.depth:][:c.depth].in(1, c.depth).Cast(dt)
					alone, _ := f.runOn(t, cpu.New())
					for name := range batch {
						values := func(of kn.Tensors) []float32 { return must(tensor.Data[float32](of[name].Cast(dtype.F32)))(t) }
						if got, want := values(alone), values(batch)[row*c.cols:][:c.cols]; !slices.Equal(got, want) {
							t.Errorf("%v at level %d, row %d: alone %v, but in a batch %v", c, level, row, got, want)
						}
					}
				}
			}
		}
	}
}

// Only accuracy_level 4 allows for rounding, and then kn rounds as ONNX Runtime does.
func TestAccuracyLevel(t *testing.T) {
	for _, level := range []int{0, 1, 4} {
		likeORT(t, fmt.Sprint(level), 21, func(f *fixture) []string {
			c := nBits{4, 32, 128, 24}
			return []string{c.op(f.Model, dtype.F32, f.feed(floats(1, 3, c.depth)), c.zeros(), attrs{"accuracy_level": level})}
		})
	}
}
