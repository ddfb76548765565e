package tensorio_test

import (
	"encoding/binary"
	"errors"
	"math"
	"strings"
	"testing"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/tensor"
	"github.com/kn/kn/tensorio"
)

func readCSV(text string, kind dtype.Type, hints ...tensorio.Hint) (*tensor.Tensor, error) {
	got, _, err := tensorio.Read(strings.NewReader(text), tensorio.CSV,
		tensorio.WithType(kind), tensorio.WithCSV(hints...))
	return got, err
}

func floats(columns int, values ...float64) *tensor.Tensor { return tensor.Of(values, -1, columns) }

func ints(columns int, values ...int64) *tensor.Tensor { return tensor.Of(values, -1, columns) }

// savedTables all hold the same values.
var savedTables = []struct{ name, text string }{
	{"clean", "1.5,-2,3\n4,1234.25,6\n"},
	{"no last line end", "1.5,-2,3\n4,1234.25,6"},
	{"byte order mark and CRLF", "\ufeff1.5,-2,3\r\n4,1234.25,6\r\n"},
	{"CR", "1.5,-2,3\r4,1234.25,6\r"},
	{"Excel's Unicode text", inUTF16("größe\tb\tc\r\n1.5\t-2\t3\r\n4\t1234.25\t6\r\n")},
	{"big-endian UTF-16", utf16With(binary.BigEndian, "1.5,-2,3\n4,1234.25,6\n")},
	{"header in Latin-1", "gr\xf6\xdfe,b,c\n1.5,-2,3\n4,1234.25,6\n"},
	{"semicolons", "1.5;-2;3\n4;1234.25;6\n"},
	{"bars", "1.5|-2|3\n4|1234.25|6\n"},
	{"spaces after commas", "1.5, -2, 3 \n 4 ,\t1234.25 , 6\n"},
	{"aligned", "   1.5       -2   3\n     4  1234.25   6\n"},
	{"savetxt", "# a \"b c\n1.500e+00 -2.000e+00 3.000e+00\n4.000e+00 1.23425e+03 6.000e+00\n# the end\n"},
	{"decimal commas", "1,5;-2;3\n4;1234,25;6\n"},
	{"decimal commas and tabs", "1,5\t-2\t3\n4\t1,23425E+03\t6\n"},
	{"decimal commas and spaces", "1,5 -2 3\n4 1234,25 6\n"},
	{"decimal commas in quotes", "\"1,5\",-2,3\n4,\"1234,25\",6\n"},
	{"thousands", "1.5,-2,3\n4,\"1,234.25\",6\n"},
	{"German thousands", "1,5;-2;3\n4;1.234,25;6\n"},
	{"French thousands", "1,5;\u22122;3\n4;1\u202f234,25;6\n"},
	{"Swiss thousands", "1.5;-2;+3\n4;1'234.25;6\n"},
	{"all in quotes", "\"a;b\",\"c\nd\",\"e\"\n\"1.5\",\"-2\",\"3\"\n\"4\",\"1234.25\",\"6\"\n"},
	{"header", "x1,x2,x3\n1.5,-2,3\n4,1234.25,6\n"},
	{"titles", "Run 7; morning, cold\nExported 2024-01-05 10:00\n\na,b,c\nm,kg,s\n1.5,-2,3\n4,1234.25,6\n"},
	{"padded title", "2024 results;;\n;;\na;b;c\n1,5;-2;3\n4;1234,25;6\n;;\n;;\n"},
	{"declared separator", "sep=:\r\n1.5:-2:3\r\n4:1234.25:6\r\n"},
	{"empty lines", "\n \n1.5,-2,3\n\n  \n\t\n4,1234.25,6\n\n\n"},
	{"trailing separators", "a,b,c,\n1.5,-2,3,\n4,1234.25,6,,\n"},
	{"trailing tabs", "1.5\t-2\t3\t\n4\t1234.25\t6\t\n"},
}

func TestCSVAsPeopleSaveIt(t *testing.T) {
	want := floats(3, 1.5, -2, 3, 4, 1234.25, 6)
	for _, c := range savedTables {
		if got, err := readCSV(c.text, 0); !same(got, want) {
			t.Errorf("%s: got %v, %v", c.name, got, err)
		}
	}
}

func TestCSVThatLeavesNoDoubt(t *testing.T) {
	for text, want := range map[string]*tensor.Tensor{
		"Sensor 1\n7\n":          ints(1, 7),
		"101 202 103\n":          ints(3, 101, 202, 103),
		"7":                      ints(1, 7),
		"101,202,103\n":          ints(3, 101, 202, 103),
		"0,1,2\n":                ints(3, 0, 1, 2),
		"0,1,2\n3,4,5\n":         ints(3, 0, 1, 2, 3, 4, 5),
		"Title\n0,1,2\n4,5,6\n":  ints(3, 0, 1, 2, 4, 5, 6),
		"0,1\n4,5.0\n6,1e-07\n":  floats(2, 4, 5, 6, 1e-7),
		"0;1\n4,5;6\n":           floats(2, 4.5, 6),
		"0, 1\n4.5, 6\n":         floats(2, 0, 1, 4.5, 6),
		"0\n0.5\n1\n":            floats(1, 0, 0.5, 1),
		"0\n1\n2\n":              ints(1, 0, 1, 2),
		"0, 1\n1, 234\n":         ints(2, 0, 1, 1, 234),
		"a,b\n1,234\n":           ints(2, 1, 234),
		"sep=,\n1,234\n":         ints(2, 1, 234),
		"1,5\n2,-5\n":            ints(2, 1, 5, 2, -5),
		"t,v\n0,1.5\n1,2.5\n":    floats(2, 0, 1.5, 1, 2.5),
		"My 3 values\n1.234\n\n": floats(1, 1.234),
		"1,234;0,5\n":            floats(2, 1.234, 0.5),
		"1.234;0.5\n":            floats(2, 1.234, 0.5),
		"1.234;0,5\n":            floats(2, 1234, 0.5),
		"\"1,5\"\n\"2\"\n":       floats(1, 1.5, 2),
		"nan,-inf\nNaN,Inf\n":    floats(2, nan, math.Inf(-1), nan, math.Inf(1)),
		"TRUE,False\n":           tensor.Of([]bool{true, false}, 1, 2),
	} {
		if got, err := readCSV(text, 0); !same(got, want) {
			t.Errorf("%q: got %v, %v; want %v", text, got, err, want)
		}
	}
	if got, err := readCSV("1,5\n2,5\n", dtype.I64); !same(got, ints(2, 1, 5, 2, 5)) {
		t.Errorf("integers have no decimal comma, but gave %v, %v", got, err)
	}
	_, err := readCSV("1,234\n", dtype.I64)
	wantError(t, "thousands", err, "one number or two")
}

type readings = map[tensorio.Hint]*tensor.Tensor

// doubtfulTables are refused with a message that names each hint that settles them.
var doubtfulTables = []struct {
	text, report string
	readings     readings
}{
	{"1,234\n5,678\n", `line 1: "1,234"`, readings{
		tensorio.DecimalComma: floats(1, 1.234, 5.678), tensorio.DecimalPoint: ints(2, 1, 234, 5, 678)}},
	{"value\n1,5\n1.234,5\n", `line 2: "1,5"`, readings{tensorio.DecimalComma: floats(1, 1.5, 1234.5)}},
	{"1,5\n2\n", `line 2: "2" has 1 cells`, readings{tensorio.DecimalComma: floats(1, 1.5, 2)}},
	{"7;1,234\n", `line 1, column 2: "1,234"`, readings{
		tensorio.DecimalComma: floats(2, 7, 1.234), tensorio.DecimalPoint: ints(2, 7, 1234)}},
	{"7;1.234\n", `line 1, column 2: "1.234"`, readings{
		tensorio.DecimalComma: ints(2, 7, 1234), tensorio.DecimalPoint: floats(2, 7, 1.234)}},
	{"0,1\n4,0.5\n5,6\n", `line 1: "0,1"`, readings{
		tensorio.Header: floats(2, 4, 0.5, 5, 6), tensorio.NoHeader: floats(2, 0, 1, 4, 0.5, 5, 6)}},
	{"Title\n0,1\n1,0.5\n", `line 2: "0,1"`, readings{tensorio.Header: floats(2, 1, 0.5)}},
	{"0\n1.5\n", `line 1: "0"`, readings{tensorio.Header: floats(1, 1.5), tensorio.NoHeader: floats(1, 0, 1.5)}},
	{",a\n0,1.5\n1,2.5\n", `line 2, column 1: "0"`, readings{
		tensorio.Index: floats(1, 1.5, 2.5), tensorio.NoIndex: floats(2, 0, 1.5, 1, 2.5)}},
	{"0,1.5\n1,2.5\n", `line 1, column 1: "0"`, readings{
		tensorio.Index: floats(1, 1.5, 2.5), tensorio.NoIndex: floats(2, 0, 1.5, 1, 2.5)}},
	{"id,a\n1,1.5\n2,2.5\n", `line 2, column 1: "1"`, readings{tensorio.Index: floats(1, 1.5, 2.5)}},
	{"\"a\" \"b\"\n\"1\" 5 6\n", `line 2, column 1: "1"`, readings{tensorio.Index: ints(2, 5, 6)}},
	{",0,1\n0,1.5,2.5\n1,3.5,4.5\n", "line 1, column 1", readings{tensorio.Index: floats(2, 1.5, 2.5, 3.5, 4.5)}},
	{"name,a\nbig cat,1.5\n", `line 2, column 1: "big cat"`, readings{tensorio.Index: floats(1, 1.5)}},
	{"2024-01-05 10:00,1.5\n", `"2024-01-05 10:00"`, readings{tensorio.Index: floats(1, 1.5)}},
	{"a,b,c\n-,kg,m\n4,5,6\n", `line 2, column 1: "-"`, readings{tensorio.Header: ints(3, 4, 5, 6)}},
	{"Title\n101,202,103\n", `line 2: "101,202,103"`, readings{tensorio.DecimalPoint: ints(3, 101, 202, 103)}},
	{"7,x,9\n4,5,6\n", `line 1, column 2: "x"`, readings{tensorio.Header: ints(3, 4, 5, 6)}},
	{"Results of 2024\n4 5\n", `line 1, column 1: "Results"`, readings{tensorio.Header: ints(2, 4, 5)}},
}

func TestCSVInDoubt(t *testing.T) {
	for _, c := range doubtfulTables {
		_, refusal := readCSV(c.text, 0)
		if !errors.Is(refusal, tensorio.ErrNeedsHint) {
			t.Errorf("%q: got the error %v", c.text, refusal)
		}
		for hint, want := range c.readings {
			wantError(t, c.text, refusal, c.report, `"`+string(hint)+`"`)
			if got, err := readCSV(c.text, 0, hint); !same(got, want) {
				t.Errorf("%q with %s: got %v, %v; want %v", c.text, hint, got, err, want)
			}
		}
	}
}

func TestColumnsSettleDoubts(t *testing.T) {
	for _, c := range []struct {
		text    string
		columns int
		want    *tensor.Tensor // nil if a doubt remains
	}{
		{"1,2\n3,4\n", 2, ints(2, 1, 2, 3, 4)},
		{"1,2\n3,4\n", 1, floats(1, 1.2, 3.4)},
		{"1,2\n3,4\n", 3, nil},
		{"0,1\n1,0\n", 2, ints(2, 0, 1, 1, 0)},
		{"1,234\n5,678\n", 2, ints(2, 1, 234, 5, 678)},
		{"2\n1.234,5\n", 1, floats(1, 2, 1234.5)},
		{"value\n1,5\n", 1, floats(1, 1.5)},
		{"Title\n101,202,103\n", 3, ints(3, 101, 202, 103)},
		{"0,1.5\n1,2.5\n", 2, floats(2, 0, 1.5, 1, 2.5)},
		{"0,1.5\n1,2.5\n", 1, floats(1, 1.5, 2.5)},
		{"id,a\n1,5\n2,6\n", 2, ints(2, 1, 5, 2, 6)},
		{"id,a\n1,5\n2,6\n", 1, ints(1, 5, 6)},
		{",0\n0,5\n1,6\n", 1, ints(1, 5, 6)},
		{",0,1\n7,1.5,2.5\n3,3.5,4.5\n", 2, floats(2, 1.5, 2.5, 3.5, 4.5)},
		{"day,a\n2024-01-05,1.5\n", 1, floats(1, 1.5)},
		{"a,b\n0,1.5\n1,2.5\n", 1, floats(2, 0, 1.5, 1, 2.5)}, // there was no doubt

		{"1,5\n", 1, nil},                     // a number, or a list
		{"1,234\n5,678\n", 1, nil},            // decimals, or thousands
		{"0,5\n1,5\n", 1, nil},                // decimals, or an index
		{"7;1,234\n", 2, nil},                 // both readings are as wide
		{",a\n0,1.5\n1,2.5\n", 2, nil},        // the index is no feature
		{"a,b\n7,1.5\nN/A,2.5\n", 1, nil},     // a value is missing
		{"a,b\n1,5\n2\n", 1, nil},             // a row is short
		{"x,7\n4,5\n6,7\n", 1, nil},           // a value is mistyped
		{"name,0\ncat,5\n", 1, nil},           // the first row may be a header
		{"1,7\n2,7\n3,1\n4,0\n5,9\n", 1, nil}, // the rows may be numbered
		{"7,x,9\n4,5,6\n", 3, nil},
	} {
		got, _, err := tensorio.Read(strings.NewReader(c.text), tensorio.CSV, tensorio.WithColumns(c.columns))
		if c.want == nil && !errors.Is(err, tensorio.ErrNeedsHint) || c.want != nil && !same(got, c.want) {
			t.Errorf("%q in %d columns: got %v, %v; want %v", c.text, c.columns, got, err, c.want)
		}
	}
	got, _, err := tensorio.Read(strings.NewReader("name,a\ncat,1\n"), tensorio.CSV,
		tensorio.WithColumns(1), tensorio.WithCSV(tensorio.NoIndex))
	if err == nil {
		t.Errorf("the number of columns overruled a hint, and gave %v", got)
	}
}

func TestHeaderHintCostsNoRowBelowAHeader(t *testing.T) {
	for _, above := range []string{"a,b,c", "# a,b,c", "# a b c", "a, b", "a,b,c,d", "Title\na,b,c", "a,2020,2021"} {
		if got, err := readCSV(above+"\n1,2,3\n4,5,6\n", 0, tensorio.Header); !same(got, ints(3, 1, 2, 3, 4, 5, 6)) {
			t.Errorf("below %q: got %v, %v", above, got, err)
		}
	}
}

func TestCSVLosesNothing(t *testing.T) {
	for text, report := range map[string]string{
		"1,,3\n4,5,6\n":             "line 1, column 2: the cell is empty",
		"1,2,3\n4,5,\n":             "line 2, column 3: the cell is empty",
		"1,2,\n4,5,6\n":             "line 1, column 3: the cell is empty",
		"a,b,c\n1,2,\n4,5,\n":       "line 2, column 3: the cell is empty",
		"1\t2\n\t3\n":               "line 2, column 1: the cell is empty",
		"1,2,3\n,,\n4,5,6\n":        "line 2: every cell is empty",
		"a,b,c\n,,\n4,5,6\n":        "line 2: every cell is empty",
		"1.5\n\"\"\n2.5\n":          "line 2: every cell is empty",
		"a,b\n1,5,2,5\n":            `line 2: "1,5,2,5" has 4 cells, but some may be parts of one number`,
		"1,5, 2,5\n":                "parts of one number",
		"x\n1 234,5\n2 345,5\n":     "parts of one number",
		"x\n1,234,567\n":            "parts of one number",
		"1 250\n2 000\n":            "parts of one number",
		"1,2,3\n4,5\n":              `line 2: "4,5" has 2 cells, but line 1 has 3`,
		"1,2,3\na,b,c\n4,5,6\n":     `line 2, column 1: "a" is not a number`,
		"1,2,3\n4,5,6\nTotal: 21\n": `line 3: "Total: 21"`,
		"N/A,NA\n1.5,2\n":           `line 1, column 1: "N/A"`,
		"#N/A,2\n1.5,2\n":           `line 1, column 1: "#N/A"`,
		"1.5,2\n#DIV/0!,2\n":        `line 2, column 1: "#DIV/0!"`,
		"1.5,2\n####,2\n":           `line 2, column 1: "####"`,
		"about 0.5\n6\n":            `line 1, column 1: "about 0.5"`,
		"score\nabout 5\n6\n":       `line 2, column 1: "about 5"`,
		"5%\n6\n":                   `line 1, column 1: "5%"`,
		"$5,$6\n7,8\n":              `line 1, column 1: "$5"`,
		"1,5;2.5\n":                 `"1,5" and "2.5" on line 1 differ in their decimal mark`,
		"0x10,1_000\n":              `"0x10" is not a number`,
		"1,2,3\n\"4,5,6\n7,8,9\n":   "line 2: extraneous or missing \"",
		"a,b\n":                     `no row of numbers: line 1 has "a"`,
		"\n\n":                      "no row of numbers",
		"1\x00,\x002\x00":           "not text in UTF-8",
	} {
		_, err := readCSV(text, 0)
		wantError(t, text, err, report)
	}
	_, err := readCSV("1,2,3\n\n4,300,6\n", dtype.U8)
	wantError(t, "300", err, "line 3, column 2: 300 does not fit u8")
	_, err = readCSV("1.5;2\n", 0, tensorio.DecimalComma)
	wantError(t, "a wrong hint", err, `"1.5" is not a number with the decimal mark ","`)
}

func TestWriteCSV(t *testing.T) {
	for want, value := range map[string]*tensor.Tensor{
		"7\n":                   tensor.Scalar[int8](7),
		"0.0\n1e-07\nNaN\n":     tensor.Of([]float32{0, 1e-7, float32(nan)}),
		"1,2,3\n4,5,6\n":        ints(3, 1, 2, 3, 4, 5, 6),
		"1, 234\n":              ints(2, 1, 234),
		"0, 1, 2\n1, 4, 5\n":    ints(3, 0, 1, 2, 1, 4, 5),
		"0.0,1.0\n1.0,1000.0\n": floats(2, 0, 1, 1, 1000),
	} {
		if got := encode(t, tensorio.CSV, named{"": value}); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
