package importer_test

import (
	"math"
	"slices"
	"testing"

	"github.com/kn/kn"
	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/testing/onnxtest"
)

func TestCategoriesThatAreStrings(t *testing.T) {
	known, numbers := []string{"Lyon", "", "Zürich"}, []int{7, -2, 1}
	for _, c := range []struct {
		opset    int
		op       string
		isOnText bool
		settings attrs
	}{
		{1, "OneHotEncoder", true, attrs{"cats_strings": known}},
		{1, "CategoryMapper", true, attrs{"cats_strings": known, "cats_int64s": numbers, "default_int64": 9}},
		{1, "CategoryMapper", false, attrs{"cats_strings": known, "cats_int64s": numbers}},
		{1, "LabelEncoder", true, attrs{"classes_strings": known}},
		{1, "LabelEncoder", false, attrs{"classes_strings": known, "default_string": "?"}},
		{2, "LabelEncoder", true, attrs{"keys_strings": known, "values_floats": []float64{1, 2, 3}}},
		{2, "LabelEncoder", true, attrs{"keys_strings": known, "values_strings": []string{"a", "b", "c"}}},
		{2, "LabelEncoder", false, attrs{"keys_int64s": numbers, "values_strings": known, "default_string": "?"}},
		{4, "LabelEncoder", true, attrs{
			"keys_tensor": texts(known).in(), "values_tensor": texts(known).in(), "default_tensor": texts{"?"}.in(),
		}},
		{1, "LinearClassifier", false, attrs{
			"classlabels_strings": known, "coefficients": []float64{1, 0, 0, 1, -1, -1}, "intercepts": []float64{0, 0, 0},
		}},
	} {
		likeORT(t, c.op, 18, func(f *fixture) []string {
			x, outputs := i64{1, 7, 0, -2}.in(2, 2), 1
			if c.isOnText {
				x = texts{"Zürich", "lyon", "", "Lyon"}.in(2, 2)
			}
			if c.op == "LinearClassifier" {
				outputs = 2
			}
			return ml(f.Model, c.opset, c.op, outputs, f.feed(x), c.settings)
		})
	}
}

func TestPortsOfAClassifier(t *testing.T) {
	file := onnxtest.New(18)
	column := func(name string) string { return file.Input(name, dtype.F32, nil, 1) }
	age, height, both := column("age"), column("height"), column("both")
	settings := attrs{"imputed_value_floats": []float64{1}, "replaced_value_float": math.NaN()}
	filled := file.Op("ai.onnx.ml.Imputer", file.Op("Concat", age, both, attrs{"axis": 1}), settings)
	scores := file.Op("Add", filled, file.Op("Concat", height, both, attrs{"axis": 1}))
	named := file.Op("ai.onnx.ml.ZipMap", scores, attrs{"classlabels_strings": []string{"no", "yes"}})
	file.Output(scores, file.Op("Identity", named), file.Op("ai.onnx.ml.ZipMap", scores, attrs{"classlabels_int64s": []int{3, 5}}))
	m := must(kn.OpenBytes(file.Encode()))(t)
	defer m.Close()
	for i, want := range [][]string{nil, {"no", "yes"}, {"3", "5"}} {
		if in, out := m.Inputs()[i], m.Outputs()[i]; in.TakesMissing != (in.Name == age) || !slices.Equal(out.Labels, want) {
			t.Errorf("got %#v and %#v", in, out)
		}
	}
}
