package importer_test

import (
	"testing"

	"github.com/kn/kn/internal/core/array"
	"github.com/kn/kn/tensor"
)

// floats returns noise of the given sizes.
func floats(seed uint64, dims ...int) *tensor.Tensor {
	return noise(seed, array.Count(dims)).in(dims...)
}

func TestSkipNorms(t *testing.T) {
	const full, simplified = "com.microsoft.SkipLayerNormalization", "com.microsoft.SkipSimplifiedLayerNormalization"
	gamma, beta, bias := floats(3, 4), floats(4, 4), floats(5, 4)
	likeORT(t, "outputs", 17, func(f *fixture) (outputs []string) {
		x, rows := f.feed(floats(1, 2, 3, 4)), f.feed(floats(6, 3, 4))
		add := func(op string, operands ...any) {
			y := f.Ops(op, 4, operands...)
			y[1], y[2] = "", "" // ONNX Runtime's CPU kernel does not fill them
			f.Graph.Nodes[len(f.Graph.Nodes)-1].Outputs = y
			outputs = append(outputs, y[0], y[3])
		}
		add(full, x, f.feed(floats(2, 2, 3, 4)), gamma, beta, bias, attrs{"epsilon": 0.1})
		add(full, x, f.feed(floats(2, 1, 3, 4)), gamma, "", bias)
		add(full, rows, rows, gamma)
		add(simplified, x, rows, gamma, bias, attrs{"epsilon": 0.1})
		add(simplified, x, x, gamma)
		return outputs
	})
	check(t, "statistics", 17, func(f *fixture) {
		x, skip := f.feed(f32{0, 6}.in(1, 1, 2)), f.feed(f32{1, 1}.in(1, 1, 2))
		for op, want := range map[string]f32{full: {4, 1.0 / 3}, simplified: {0, 0.2}} {
			y := f.Ops(op, 3, x, skip, floats(1, 2))
			f.want(y[1], want[:1].in(1, 1, 1))
			f.want(y[2], want[1:].in(1, 1, 1))
		}
	})
	refuse(t, "the last size of the skip", 17, func(f *fixture) string {
		return f.Op(full, f.feed(floats(1, 3, 4)), f.feed(floats(1, 3, 1)), gamma)
	})
	refuse(t, "a size is", 17, func(f *fixture) string {
		x := f.feed(floats(1, 3, 4))
		return f.Op(simplified, x, x, floats(1, 1))
	})
}
