package main

import (
	"strings"
	"testing"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/testing/onnxtest"
)

func TestTablesByTheirHeaders(t *testing.T) {
	enterDesk(t)
	m := onnxtest.New(20)
	age, city := m.Input("age", dtype.F32, nil, 1), m.Input("city", dtype.String, nil)
	m.Output(m.Op("Identity", city), m.Op("Concat", age, m.Op("Neg", age), onnxtest.Attrs{"axis": 1}))
	putFile(t, "people.onnx", m.Encode())
	putFile(t, "people.csv", []byte("id;City;AGE;height\nx;Łódź;31,5;2\ny;=cmd();7;1\n"))
	putFile(t, "gap.csv", []byte("city,age\nLyon,\n"))
	for line, want := range map[string]string{
		"people.onnx people.csv -o - --format csv":                "v1,v3.0,v3.1\nŁódź,31.5,-31.5\n'=cmd(),7.0,-7.0\n",
		`people.onnx -i city=["a"] -i age=[[1]] -o - --output v1`: `{"v1":["a"]}` + "\n",
		"people.onnx -i city=people.csv -i age=3 --output v1":     `v1: string[2] ["Łódź" "=cmd()"]` + "\n",
		"two.onnx people.csv --columns height,age":                "y: f32[2,2] [2 31.5 1 7]\n",
	} {
		if got := kncli(t.Context(), words("run "+line)...); got.stdout != want {
			t.Errorf("%s: got %+v, want %q", line, got, want)
		}
	}
	for line, want := range map[string]string{
		"people.onnx gap.csv":                   `line 2, column 2: the cell is empty, and "age" cannot be missing`,
		"people.onnx row.csv":                   `one column named "age"`,
		"two.onnx people.csv --columns age,id":  `"x" is not a number`,
		"two.onnx [[1,2]] --columns height,age": "--columns needs a CSV file",
	} {
		if got := kncli(t.Context(), words("run "+line)...); got.status != 1 || !strings.Contains(got.stderr, want) {
			t.Errorf("%s: got %+v, want %q", line, got, want)
		}
	}
}
