package autodiff_test

import (
	"maps"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/kn/kn"
	"github.com/kn/kn/autodiff"
	"github.com/kn/kn/dtype"
	"github.com/kn/kn/graph"
	"github.com/kn/kn/internal/testing/onnxtest"
	"github.com/kn/kn/kntest"
	"github.com/kn/kn/onnx"
	"github.com/kn/kn/tensor"
)

func imported(t *testing.T, m *onnxtest.Model, options ...onnx.Option) *graph.Graph {
	t.Helper()
	g, err := onnx.ImportFS(m.FS(), onnxtest.File, options...)
	if err != nil {
		t.Fatal(err)
	}
	return g
}

func TestAnImportedNetwork(t *testing.T) {
	b, m := newBatch(dtype.F32, 0), onnxtest.New(17)
	x := m.Input("x", dtype.F32, "batch", 1, "height", "width")
	h := m.Op("Conv", x, b.draw(-1, 1, 3, 1, 3, 3), b.draw(-1, 1, 3),
		onnxtest.Attrs{"auto_pad": "SAME_UPPER", "strides": []int{2, 1}})
	h = m.Op("BatchNormalization", h, b.draw(1, 2, 3), b.draw(-1, 1, 3), b.draw(-1, 1, 3), b.draw(1, 2, 3))
	h = m.Op("MaxPool", m.Op("Relu", h), onnxtest.Attrs{"kernel_shape": []int{2, 2}})
	h = m.Op("Reshape", m.Op("GlobalAveragePool", h), []int{0, -1})
	m.Output(m.Op("Softmax", m.Op("Gemm", h, m.Op("Transpose", b.draw(-1, 1, 2, 3)), b.draw(-1, 1, 2))))

	inputs := kn.Tensors{"x": b.draw(-1, 1, 2, 1, 4, 3)}
	kntest.TestGradients(t, imported(t, m), inputs)
	g := imported(t, m, onnx.WithWeightsAsInputs(inputs))
	if len(inputs) != 9 {
		t.Fatalf("got the inputs %q, want x and 8 weights", slices.Sorted(maps.Keys(inputs)))
	}
	kntest.TestGradients(t, g, inputs, everywhere(t))
}

func TestNamingImportedValues(t *testing.T) {
	m := onnxtest.New(17)
	w := m.Const([]float64{3, 5})
	y := m.Op("ReduceSum", m.Op("Mul", m.Op("Mul", m.Input("x", dtype.F32, 2), w), 2.0))
	m.Output(y)
	inputs := kn.Tensors{"x": tensor.Of([]float32{1, 2})}
	g := imported(t, m, onnx.WithWeightsAsInputs(inputs, w))
	gradients := autodiff.Grad(g, g.Outputs()[y], g.Inputs()["x"], g.Inputs()[w])
	g.Output("dx", gradients[0])
	g.Output("dw", gradients[1])
	want := kn.Tensors{y: tensor.Of([]float32{26}), "dx": tensor.Of([]float32{6, 10}), "dw": tensor.Of([]float32{2, 4})}
	kntest.TestAll(t, g, inputs, want)
	if len(inputs) != 2 {
		t.Errorf("got the inputs %q, want x and %s", slices.Sorted(maps.Keys(inputs)), w)
	}

	for words, option := range map[string]onnx.Option{
		`no weight named "x"`: onnx.WithWeightsAsInputs(inputs, "x"), "not nil": onnx.WithWeightsAsInputs(nil),
	} {
		if _, err := onnx.ImportFS(m.FS(), onnxtest.File, option); err == nil || !strings.Contains(err.Error(), words) {
			t.Errorf("got %v, want %q", err, words)
		}
	}
}

// In ONNX a symbolic size that turns out to be 1 broadcasts.
func TestSizesThatMayBeOne(t *testing.T) {
	b, m := newBatch(dtype.F32, 0), onnxtest.New(17)
	g := imported(t, m.Output(m.Op("Mul", m.Input("x", dtype.F32, "a", "b", "c"), m.Input("y", dtype.F32, "d", "e", 2))))
	kntest.TestGradients(t, g, kn.Tensors{"x": b.draw(-1, 1, 1, 3, 1), "y": b.draw(-1, 1, 2, 1, 2)}, everywhere(t))
	kntest.TestGradients(t, g, kn.Tensors{"x": b.draw(-1, 1, 2, 3, 2), "y": b.draw(-1, 1, 2, 3, 2)})
	kntest.TestGradients(t, g, kn.Tensors{"x": b.draw(-1, 1, 0, 0, 2), "y": b.draw(-1, 1, 1, 0, 2)})
}

// The importer spells these out in forms that are stable, and those must also be smooth wherever the function is.
func TestImportedFunctions(t *testing.T) {
	m, inputs := onnxtest.New(26), kn.Tensors{}
	feed := func(name string, values ...float64) string {
		inputs[name] = tensor.Of(values)
		return m.Input(name, dtype.F64, len(values))
	}
	for _, op := range []string{"Tan", "Asin", "Acos", "Sinh", "Cosh", "Asinh", "Atanh", "Softsign", "HardSwish", "Swish"} {
		m.Output(m.Op(op, feed(op, -0.6, 0, 0.3)))
	}
	for _, op := range []string{"Elu", "Selu", "Celu", "LeakyRelu", "Softplus", "Mish"} {
		m.Output(m.Op(op, feed(op, -800, -0.5, 0.7, 800)))
	}
	m.Output(m.Op("Acosh", feed("Acosh", 1.2, 3)), m.Op("ReduceLogSumExp", feed("ReduceLogSumExp", 1, 1, -2)),
		m.Op("Gelu", feed("Gelu", -1, 0, 2), onnxtest.Attrs{"approximate": "tanh"}),
		m.Op("RMSNormalization", feed("RMS", -1, 0, 2), feed("scale", 1, 2, 3)))
	kntest.TestGradients(t, imported(t, m), inputs)
}

func TestWhatOnlyImportedGraphsHold(t *testing.T) {
	b, m := newBatch(dtype.F64, 0), onnxtest.New(26)
	inputs := kn.Tensors{
		"x": b.draw(-1, 1, 1, 1, 2, 3), "fill": tensor.Scalar(math.Pi),
		"factors": tensor.Of([]float64{2, -1, 0.5, 1.5, 2, 0, 0.5, -1, 0, 2, 0, 0.5}, 3, 4),
	}
	x := m.Input("x", dtype.F64, "n", 1, 2, "width")
	m.Output(m.Op("Pad", x, []int{0, 0, 1, 0, 0, 0, 0, 2}, m.Input("fill", dtype.F64)),
		m.Op("CumProd", m.Input("factors", dtype.F64, 3, "length"), 1))
	for _, mode := range []string{"nearest", "linear", "cubic"} {
		m.Output(m.Op("Resize", x, "", []float64{1, 1, 2, 1.5}, onnxtest.Attrs{"mode": mode}))
	}
	g := imported(t, m)
	addGradients(g)
	kntest.TestGradients(t, g, inputs)
}
