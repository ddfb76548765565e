// Package bulktest has tiny models whose results for a row are easy to work out by hand.
package bulktest

import (
	"math"
	"os"
	"path/filepath"
	"testing"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/onnx/onnxpb"
	"github.com/kn/kn/internal/testing/onnxtest"
)

type attrs = onnxtest.Attrs

// models build each graph, and return its outputs by name.
var models = map[string]func(m *onnxtest.Model) [][2]string{
	// For three numbers x: twice each, and their sum.
	"matrix": func(m *onnxtest.Model) [][2]string {
		x := m.Input("x", dtype.F32, "n", 3)
		return [][2]string{{"twice", m.Op("Add", x, x)}, {"sum", m.Op("ReduceSum", x, []int{1})}}
	},
	// For a matrix of any size: the sum of each of its rows.
	"nested": func(m *onnxtest.Model) [][2]string {
		return [][2]string{{"sums", m.Op("ReduceSum", m.Input("x", dtype.F32, "n", "a", "b"), []int{2}, attrs{"keepdims": 0})}}
	},
	// An input for each column. A missing age counts as 40, seats picks one of 10, 20 and 30, and Oslo adds 1000.
	"columns": func(m *onnxtest.Model) [][2]string {
		age, seats, city := m.Input("age", dtype.F32, "n", 1), m.Input("seats", dtype.I64, "n", 1), m.Input("city", dtype.String, "n", 1)
		age = m.Op("ai.onnx.ml.Imputer", age, attrs{"imputed_value_floats": []float64{40}, "replaced_value_float": math.NaN()})
		bonus := m.Op("ai.onnx.ml.LabelEncoder", city, attrs{"keys_strings": []string{"Oslo"}, "values_floats": []float64{1000}, "default_float": 0.0})
		return [][2]string{{"score", m.Op("Add", m.Op("Add", age, bonus), m.Op("Gather", []float64{10, 20, 30}, seats))}}
	},
	// Each row less the mean of the batch, which is 0 for a row alone.
	"centred": func(m *onnxtest.Model) [][2]string {
		x := m.Input("x", dtype.F32, "n", 3)
		return [][2]string{{"y", m.Op("Sub", x, m.Op("ReduceMean", x, []int{0}))}}
	},
	// The mean red, green and blue of an image.
	"colours": func(m *onnxtest.Model) [][2]string {
		return [][2]string{{"colour", m.Op("GlobalAveragePool", m.Input("image", dtype.F32, "n", 3, 5, 5))}}
	},
}

// Save writes each model into a folder, as NAME.onnx.
func Save(folder string) error {
	for name, build := range models {
		m := onnxtest.New(18)
		m.Opsets = append(m.Opsets, onnxpb.Opset{Domain: "ai.onnx.ml", Version: 2})
		for _, output := range build(m) {
			m.Graph.Nodes = append(m.Graph.Nodes, &onnxpb.Node{Op: "Identity", Inputs: output[1:], Outputs: output[:1]})
			m.Output(output[0])
		}
		if err := os.WriteFile(filepath.Join(folder, name+".onnx"), m.Encode(), 0o666); err != nil {
			return err
		}
	}
	return nil
}

// Enter makes a new folder with the models the current one.
func Enter(t testing.TB) {
	t.Chdir(t.TempDir())
	if err := Save("."); err != nil {
		t.Fatal(err)
	}
}
