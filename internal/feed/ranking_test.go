package feed

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/kn/kn/tensor"
)

func TestPrint(t *testing.T) {
	nan := float32(math.NaN())
	for _, c := range []struct {
		scores *tensor.Tensor
		labels []string
		want   string
	}{
		{tensor.Of([]float32{nan, -2, 0.5, 0.5}, 1, 4, 1, 1), nil, "  2  0.5\n  3  0.5\n  1  -2\n"},
		{tensor.Of([]uint8{7, 200}), []string{"a\x1b", "b\tc\u200c"}, "  1  200  b c\u200c\n  0  7    a\\x1b\n"},
		{tensor.Of([]int64{1, 2, 4, 3}, 2, 2), nil, "row [0]\n  1  2\n  0  1\nrow [1]\n  0  4\n  1  3\n"},
		{tensor.Of([]float32{}, 0, 2), nil, ""},
	} {
		var got strings.Builder
		if err := PrintRanking(&got, c.scores, 3, c.labels); err != nil || got.String() != c.want {
			t.Errorf("%v: got %q, %v, want %q", c.scores, got.String(), err, c.want)
		}
	}
	if got := Classes(tensor.Of([]float32{1, 2, 3}, 3, 1)); got != 1 {
		t.Errorf("a batch of 3 single scores has %d classes", got)
	}
}

var labelFiles = []struct {
	text   string
	isJSON bool
	report string // "" if it holds the labels "a, b" and "é"
}{
	{"a, b\né", false, ""},
	{"\ufeffa, b\r\né\r\n\r\n", false, ""},
	{"\n a, b \r\ré\r", false, ""},
	{"\xff\xfea\x00,\x00 \x00b\x00\r\x00\n\x00\xe9\x00", false, ""},
	{"\xfe\xff\x00a\x00,\x00 \x00b\x00\n\x00\xe9", false, ""},
	{"\ufeff" + `["a, b", "é"]`, true, ""},
	{`{"1": "é", "0": "a, b"}`, true, ""},
	{`{"1": ["é"], "0": ["a,", "b"]}`, true, ""},
	{`{"layers": 2, "id2label": {"1": "é", "0": "a, b"}}`, true, ""},
	{"a, b\n\xe9", false, "save it as UTF-8"},
	{"a\x00\n\x00b\x00", false, "save it as UTF-8"},
	{" \n", false, "no labels"},
	{`{"1": "a", "2": "b"}`, true, `no label for class "0"`},
	{`[1, 2]`, true, "it must be"},
	{`["a", null]`, true, "class 1 has no name"},
	{`["a",`, true, "not valid JSON"},
}

func TestLabelsAsPeopleSaveThem(t *testing.T) {
	for _, c := range labelFiles {
		got, err := parseLabels([]byte(c.text), c.isJSON)
		if c.report == "" && !slices.Equal(got, []string{"a, b", "é"}) || !strings.Contains(fmt.Sprint(err), c.report) {
			t.Errorf("%q: got %q, %v, want the error %q", c.text, got, err, c.report)
		}
	}
}

func FuzzLabels(f *testing.F) {
	for _, c := range labelFiles {
		f.Add([]byte(c.text), c.isJSON)
	}
	f.Fuzz(func(t *testing.T, data []byte, isJSON bool) {
		labels, err := parseLabels(data, isJSON)
		if err != nil {
			return
		}
		if len(labels) == 0 || slices.ContainsFunc(labels, func(s string) bool { return s == "" || !utf8.ValidString(s) }) {
			t.Fatalf("got %q", labels)
		}
		if isJSON {
			return
		}
		again, err := parseLabels([]byte("\ufeff"+strings.Join(labels, "\r\n")), false)
		if !slices.Equal(again, labels) {
			t.Errorf("%q, saved on Windows, became %q: %v", labels, again, err)
		}
	})
}
