package tensorio_test

import (
	"bytes"
	"io"
	"strings"
	"testing"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/verify/compare"
	"github.com/kn/kn/tensor"
	"github.com/kn/kn/tensorio"
)

func TestStringsComeBack(t *testing.T) {
	whole := tensor.OfStrings([]string{"", "Zürich", "a\"b,\n", "7", "日本", "\x00x"}, 2, 3)
	for _, want := range []*tensor.Tensor{whole, whole.Permute(1, 0), whole.Index(0, 1).Index(0, 1), whole.Slice(0, 0, 0, 1)} {
		for _, format := range []tensorio.Format{tensorio.NPY, tensorio.NPZ, tensorio.PB, tensorio.JSON} {
			var file bytes.Buffer
			must(t, tensorio.Write(&file, format, want, "x"))
			got, _, err := tensorio.Read(&file, format, tensorio.WithType(dtype.String))
			must(t, err)
			must(t, compare.Tensors(got, want, compare.Tolerance{}))
		}
	}
	wantError(t, "safetensors", tensorio.Write(io.Discard, tensorio.Safetensors, whole, "x"), "cannot hold strings")
	wantError(t, "bytes", tensorio.Write(io.Discard, tensorio.JSON, tensor.OfStrings([]string{"\xff"}), "x"), "not UTF-8")
	wantError(t, "padding", tensorio.Write(io.Discard, tensorio.NPY, tensor.OfStrings([]string{"a\x00"}), "x"), "zero byte")
}

func readCustomers(text string) (map[string]*tensor.Tensor, error) {
	return tensorio.ReadAll(strings.NewReader(text), tensorio.CSV, tensorio.WithNamedColumns(
		tensorio.Column{Name: "age", Type: dtype.F64, MayBeMissing: true},
		tensorio.Column{Name: "seats", Type: dtype.I64}, tensorio.Column{Name: "city", Type: dtype.String}))
}

func TestNamedColumnsAsPeopleSaveThem(t *testing.T) {
	want := named{
		"age": tensor.Of([]float64{1234.5, nan}), "seats": tensor.Of([]int64{2, -3}), "city": tensor.OfStrings([]string{"São Paulo, SP", ""}),
	}
	for name, text := range map[string]string{
		"clean":               "age,seats,city\n1234.5,2,\"São Paulo, SP\"\n,-3,\n",
		"others, and order":   ",CITY,note,Seats,Age\n0,\"São Paulo, SP\",\"a\nb\",2,1234.5\n1,,n/a,-3,",
		"exact case wins":     "AGE,age,seats,city\nx,1234.5,2,\"São Paulo, SP\"\ny,,-3,\n",
		"German Excel":        "\ufeffage;seats;city\r\n1.234,5;2;São Paulo, SP\r\n;-3;\r\n;;\r\n",
		"Unicode text":        inUTF16("age\tseats\tcity\r\n1234.5\t2\tSão Paulo, SP\r\n\t\u22123\t\r\n"),
		"spaces":              "age, seats, city\n1234.5, 2, \"São Paulo, SP\"\n , -3, \n \n",
		"a title":             "All \"our\" customers\n\nage,seats,city\n1234.5,2,\"São Paulo, SP\"\n\n,-3,\n",
		"padded text":         "age;seats;city\n1234.5;2;  São Paulo, SP \n;-3; \n",
		"declared":            "sep=:\nage:seats:city\n1234.5:2:São Paulo, SP\n:-3:\n",
		"trailing separators": "age,seats,city,\n1234.5,2,\"São Paulo, SP\",\n,-3,,,\n",
	} {
		got, err := readCustomers(text)
		for column := range want {
			if err == nil {
				err = compare.Tensors(got[column], want[column], compare.Tolerance{})
			}
		}
		if err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestQuotesKeepSpaces(t *testing.T) {
	got, err := readCustomers("age,seats,city\n1,2, \" a \"\n")
	must(t, err)
	must(t, compare.Tensors(got["city"], tensor.OfStrings([]string{" a "}), compare.Tolerance{}))
}

func TestNamedColumnsLoseNothing(t *testing.T) {
	for text, report := range map[string]string{
		"age,city\n1,a\n":                    `one column named "seats", but has 0: its names are ["age" "city"]`,
		"age,Seats,SEATS,city\n1,2,3,a\n":    `one column named "seats", but has 2`,
		"age,seats,city\n1,,a\n":             `line 2, column 2: the cell is empty, and "seats" cannot be missing`,
		"age,seats,city\n1,2,a\n,,\n1,2,b\n": `line 3, column 2: the cell is empty`,
		"age,seats,city\nold,2,a\n":          `line 2, column 1: "old" is not a number`,
		"age,seats,city\n1,2.5,a\n":          "2.5 does not fit i64",
		"age,seats,city\n1,5,2,a\n":          "line 2 has 4 cells, but the header has 3",
		"age,seats,city\n1,2\n":              "line 2 has 2 cells",
		"age;seats;city\n1,234;2;a\n":        "decimals or thousands",
		"age,seats,city\n1,2,\"a\n":          "put quotes around a whole cell",
	} {
		_, err := readCustomers(text)
		wantError(t, text, err, report)
	}
}

func TestWrittenTextCannotBecomeAFormula(t *testing.T) {
	var file strings.Builder
	cells := tensor.OfStrings([]string{"=1+1", " @x", "-2", "-a", "", "a;=b", "\t=1"})
	must(t, tensorio.WriteColumns(&file, []string{"+name", "n"}, []*tensor.Tensor{cells, tensor.Zeros(dtype.F32, 7)}))
	want := "'+name,n\n'=1+1,0.0\n' @x,0.0\n-2,0.0\n'-a,0.0\n\"\",0.0\n\"a;=b\",0.0\n\"'\t=1\",0.0\n"
	if file.String() != want {
		t.Errorf("got %q, want %q", file.String(), want)
	}
	if got := encode(t, tensorio.CSV, named{"": cells.Slice(0, 0, 1, 1)}); got != "'=1+1\n" {
		t.Errorf("a lone tensor gives %q", got)
	}
}
