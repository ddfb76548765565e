package cases_test

import (
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/kn/kn"
	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/testing/casetest"
	"github.com/kn/kn/internal/verify/cases"
	"github.com/kn/kn/shape"
	"github.com/kn/kn/tensor"
)

func wantError(t *testing.T, err error, report string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), report) {
		t.Errorf("got %v, want an error with %q", err, report)
	}
}

func TestFindAndDataSets(t *testing.T) {
	root := t.TempDir()
	_, err := cases.Find(root)
	wantError(t, err, "no model.onnx")

	b, a := casetest.Write(t, filepath.Join(root, "b")), casetest.Write(t, filepath.Join(root, "a"))
	for dir, want := range map[string][]cases.Case{root: {a, b}, string(b): {b}} {
		if got, err := cases.Find(dir); err != nil || !slices.Equal(got, want) {
			t.Errorf("in %s: got %v, %v, want %v", dir, got, err, want)
		}
	}
	want := []string{a.DataSet(0), a.DataSet(2), a.DataSet(10)}
	for _, dir := range want[1:] {
		if err := os.Mkdir(dir, 0o700); err != nil {
			t.Fatal(err)
		}
	}
	if got, err := a.DataSets(); err != nil || !slices.Equal(got, want) {
		t.Errorf("got %v, %v, want %v", got, err, want)
	}
	_, err = cases.Case(root).DataSets()
	wantError(t, err, "no folder named test_data_set_N")
}

func TestReadInputs(t *testing.T) {
	for _, c := range []struct {
		stored []string // the name in each file, whose value is its position
		want   string
	}{
		{[]string{"y", "x"}, "map[x:i64[] [1] y:i64[] [0]]"},
		{[]string{"", "other"}, "map[x:i64[] [0] y:i64[] [1]]"},
		{[]string{"y"}, "map[y:i64[] [0]]"},
		{[]string{"", "gain", "y"}, "map[gain:i64[] [1] x:i64[] [0] y:i64[] [2]]"},
		{[]string{"y", ""}, `are both for input "y"`},
		{[]string{"", "", ""}, "input_2.pb fits no input"},
		{nil, "no file named input_K.pb"},
	} {
		dir := t.TempDir()
		for k, name := range c.stored {
			casetest.Put(t, dir, fmt.Sprintf("input_%d.pb", k), tensor.Scalar(int64(k)), name)
		}
		if got := fmt.Sprint(cases.ReadInputs(dir, cases.Ports("x", "y"), cases.Ports("gain"))); !strings.Contains(got, c.want) {
			t.Errorf("%q: got %s, want %s", c.stored, got, c.want)
		}
	}
}

func TestReadOutputsNeedsThemAll(t *testing.T) {
	c := casetest.Write(t, t.TempDir(), casetest.Difference)
	_, err := cases.ReadOutputs(c.DataSet(0), cases.Ports(casetest.Difference, "second"))
	wantError(t, err, `no file for output "second"`)
}

func TestWriteInputsWritesAllOrNone(t *testing.T) {
	dir := t.TempDir()
	inputs := kn.Tensors{"fine": casetest.Row(1, 2), "broken": tensor.Zeros(dtype.F32, -1)}
	wantError(t, cases.WriteInputs(t.Context(), dir, []string{"fine", "broken"}, inputs), "input_1.pb")
	if left, _ := os.ReadDir(dir); len(left) != 0 {
		t.Errorf("left %v", left)
	}
}

func TestNearPeak(t *testing.T) {
	inf := float32(math.Inf(1))
	agree := func(fraction float64, got ...float32) error {
		want := kn.Tensors{"y": tensor.Of([]float32{-1000, 0, inf})}
		return cases.Agree([]string{"y"}, kn.Tensors{"y": tensor.Of(got)}, want, cases.NearPeak(fraction))
	}
	if err := agree(0, -1000, 0.09, inf); err != nil {
		t.Error(err)
	}
	if err := agree(0.01, -1000, 9, inf); err != nil {
		t.Error(err)
	}
	wantError(t, agree(0, -1000, 0.11, inf), `output "y": 1 of 3`)
}

func TestDrawMissing(t *testing.T) {
	ports := []kn.Port{
		{Name: "given", DType: dtype.F32, Shape: shape.Of("batch")},
		{Name: "ids", DType: dtype.I64, Shape: shape.Of("batch", "length", "other")},
		{Name: "x", DType: dtype.F64, Shape: shape.Of(100)},
	}
	given := func() kn.Tensors { return kn.Tensors{"given": tensor.Zeros(dtype.F32, 2)} }
	inputs := given()
	drawn, err := cases.DrawMissing(inputs, ports, map[string]int{"length": 3})
	if err != nil || !slices.Equal(drawn, []string{"ids", "x"}) || inputs["ids"].String() != "i64[2,3,1] [1 1 1 1 1 1]" {
		t.Fatalf("drew %v into %v: %v", drawn, inputs, err)
	}
	x, err := tensor.Data[float64](inputs["x"])
	if err != nil || math.Round(slices.Min(x)) != -1 || math.Round(slices.Max(x)) != 1 {
		t.Errorf("drew %v, %v", x, err)
	}
	for report, sizes := range map[string]map[string]int{
		`no input has a size named "width"`: {"width": 3},
		"batch cannot be 5":                 {"batch": 5},
		"too large":                         {"length": math.MaxInt},
	} {
		_, err := cases.DrawMissing(given(), ports, sizes)
		wantError(t, err, report)
	}
}
