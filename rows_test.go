package kn_test

import (
	"math"
	"testing"

	"github.com/kn/kn"
	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/testing/onnxtest"
	"github.com/kn/kn/tensor"
)

func TestRowsAreIndependent(t *testing.T) {
	type attrs = onnxtest.Attrs
	weights := tensor.Of([]float32{1, 2, 3, 4, 5, 6, 7, 8}, 4, 2)
	sizeOf := func(m *onnxtest.Model, x string, axis int) string { return m.Op("Gather", m.Op("Shape", x), axis) }
	counting := func(m *onnxtest.Model, x string, axis int) string { return m.Op("Range", 0, sizeOf(m, x, axis), 1) }
	// picked takes one of each row's vectors from the flattened batch.
	picked := func(offset int) func(m *onnxtest.Model, x string) string {
		return func(m *onnxtest.Model, x string) string {
			return m.Op("Gather", m.Op("Reshape", x, []int{-1, 4}), m.Op("Add", m.Op("Mul", counting(m, x, 0), 3), offset))
		}
	}
	branch := func(condition func(m *onnxtest.Model, x string) string) func(m *onnxtest.Model, x string) string {
		return func(m *onnxtest.Model, x string) string {
			then, otherwise := m.Subgraph(), m.Subgraph()
			return m.Op("If", condition(m, x), attrs{"then_branch": then.Output(then.Op("Neg", x)), "else_branch": otherwise.Output(otherwise.Op("Abs", x))})
		}
	}
	for want, cases := range map[bool]map[string]func(m *onnxtest.Model, x string) string{
		true: {
			"product": func(m *onnxtest.Model, x string) string { return m.Op("Softmax", m.Op("MatMul", x, weights)) },
			"attention": func(m *onnxtest.Model, x string) string {
				return m.Op("MatMul", x, m.Op("Transpose", x, attrs{"perm": []int{0, 2, 1}}))
			},
			"merged and parted": func(m *onnxtest.Model, x string) string {
				y := m.Op("MatMul", m.Op("Reshape", m.Op("Transpose", x, attrs{"perm": []int{1, 0, 2}}), []int{-1, 4}), weights)
				return m.Op("Transpose", m.Op("Reshape", y, []int{3, -1, 2}), attrs{"perm": []int{1, 0, 2}})
			},
			"picked": picked(2),
			"picked by coordinates": func(m *onnxtest.Model, x string) string {
				best := m.Op("ArgMax", m.Op("ReduceSum", x, []int{2}, attrs{"keepdims": 0}), attrs{"axis": 1})
				return m.Op("GatherND", x, m.Op("Concat", m.Op("Unsqueeze", counting(m, x, 0), []int{1}), best, attrs{"axis": 1}))
			},
			"top": func(m *onnxtest.Model, x string) string { return m.Ops("TopK", 2, x, []int{2})[0] },
		},
		false: {
			"range of all":    func(m *onnxtest.Model, x string) string { return m.Ops("DynamicQuantizeLinear", 3, x)[0] },
			"softmax of rows": func(m *onnxtest.Model, x string) string { return m.Op("Softmax", x, attrs{"axis": 0}) },
			"running sum":     func(m *onnxtest.Model, x string) string { return m.Op("CumSum", x, 0) },
			"reversed": func(m *onnxtest.Model, x string) string {
				return m.Op("Slice", x, []int{-1}, []int{math.MinInt32}, []int{0}, []int{-1})
			},
			"picked next door": picked(-1),
			"own number":       func(m *onnxtest.Model, x string) string { return counting(m, x, 0) },
			"over their number": func(m *onnxtest.Model, x string) string {
				return m.Op("Div", x, m.Op("Cast", sizeOf(m, x, 0), attrs{"to": dtype.F32}))
			},
			"parted wrongly": func(m *onnxtest.Model, x string) string {
				return m.Op("Reshape", m.Op("Transpose", x, attrs{"perm": []int{1, 0, 2}}), []int{-1, 3, 4})
			},
			"each with all": func(m *onnxtest.Model, x string) string {
				flat := m.Op("Flatten", x)
				return m.Op("MatMul", m.Op("MatMul", flat, m.Op("Transpose", flat)), flat)
			},
			"random": func(m *onnxtest.Model, x string) string { return m.Op("RandomUniformLike", x) },
			"branch on the data": branch(func(m *onnxtest.Model, x string) string {
				return m.Op("Less", m.Op("ReduceSum", x, attrs{"keepdims": 0}), 0.0)
			}),
			"branch on their number": branch(func(m *onnxtest.Model, x string) string { return m.Op("Less", sizeOf(m, x, 0), 5) }),
			"squeezed if alone":      func(m *onnxtest.Model, x string) string { return m.Op("Squeeze", x) },
		},
	} {
		for name, build := range cases {
			file := onnxtest.New(17)
			m, err := kn.OpenBytes(file.Output(build(file, file.Input("x", dtype.F32, "batch", 3, 4))).Encode())
			if err != nil {
				t.Fatal(name, err)
			}
			if m.RowsAreIndependent() != want {
				t.Errorf("%s: got %t", name, !want)
			}
			m.Close()
		}
	}
}
