package importer_test

import (
	"slices"
	"testing"
)

const skipNorm, simplifiedSkipNorm = "com.microsoft.SkipLayerNormalization", "com.microsoft.SkipSimplifiedLayerNormalization"

var encoderNorms = family{
	"skip": func(f *fixture) (outputs []string) {
		gamma, beta, bias := floats(3, 4), floats(4, 4), floats(5, 4)
		x, rows := f.feed(floats(1, 2, 3, 4)), f.feed(floats(6, 3, 4))
		add := func(op string, operands ...any) {
			y := f.Ops(op, 4, operands...)
			y[1], y[2] = "", "" // ONNX Runtime's CPU kernel does not fill them
			f.Graph.Nodes[len(f.Graph.Nodes)-1].Outputs = y
			outputs = append(outputs, y[0], y[3])
		}
		add(skipNorm, x, f.feed(floats(2, 2, 3, 4)), gamma, beta, bias, attrs{"epsilon": 0.1})
		add(skipNorm, x, f.feed(floats(2, 1, 3, 4)), gamma, "", bias)
		add(skipNorm, rows, rows, gamma)
		add(simplifiedSkipNorm, x, rows, gamma, bias, attrs{"epsilon": 0.1})
		add(simplifiedSkipNorm, x, x, gamma)
		return outputs
	},
	"embed": func(f *fixture) []string {
		const op = "com.microsoft.EmbedLayerNormalization"
		ids, bits := f.feed(i32{4, 0, 2, 1, 1, 3}.in(2, 3)), f.feed(i32{1, 1, 0, 1, 0, 0}.in(2, 3))
		words, places, gamma, beta := floats(1, 5, 4), floats(2, 6, 4), floats(4, 4), floats(5, 4)
		return slices.Concat(
			f.Ops(op, 3, ids, bits, words, places, floats(3, 2, 4), gamma, beta, bits, attrs{"epsilon": 0.1, "mask_index_type": 1}),
			f.Ops(op, 2, ids, "", words, places, "", gamma, beta, "", f.feed(i32{5, 2, 3}.in(1, 3))),
			f.Ops(op, 2, ids, "", words, places, "", gamma, beta, ids, ids))
	},
	"quantized embed": func(f *fixture) (outputs []string) {
		const op = "com.microsoft.QEmbedLayerNormalization"
		ids, bits := f.feed(i32{4, 0, 2, 1, 1, 3}.in(2, 3)), f.feed(i32{1, 1, 0, 1, 0, 0}.in(2, 3))
		for _, t := range byteTypes {
			words, places, gamma, beta := steps(t, 1, 5, 4), steps(t, 2, 6, 4), steps(t, 4, 4), steps(t, 5, 4)
			z := func(offset int32) string { return f.Const(midpoint(t, offset)) }
			outputs = slices.Concat(outputs,
				f.Ops(op, 2, ids, bits, words, places, steps(t, 3, 2, 4), gamma, beta, bits,
					0.01, 0.02, 0.03, 0.015, 0.025, z(1), z(2), z(3), z(4), z(5), attrs{"epsilon": 0.1}),
				f.Ops(op, 2, ids, "", words, places, "", gamma, beta, "", 0.01, 0.02, "", 0.015, 0.025, z(1), z(2), "", z(4), z(5)))
		}
		return outputs
	},
}

func TestEncoderNorms(t *testing.T) {
	encoderNorms.likeORT(t, 17)
	check(t, "statistics", 17, func(f *fixture) {
		x, skip := f.feed(f32{0, 6}.in(1, 1, 2)), f.feed(f32{1, 1}.in(1, 1, 2))
		for op, want := range map[string]f32{skipNorm: {4, 1.0 / 3}, simplifiedSkipNorm: {0, 0.2}} {
			y := f.Ops(op, 3, x, skip, floats(1, 2))
			f.want(y[1], want[:1].in(1, 1, 1))
			f.want(y[2], want[1:].in(1, 1, 1))
		}
	})
}
