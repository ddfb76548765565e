package importer_test

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/kn/kn"
	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/testing/onnxtest"
	"github.com/kn/kn/limits"
	"github.com/kn/kn/tensor"
)

type texts []string

func (v texts) in(dims ...int) *tensor.Tensor { return tensor.OfStrings(v, dims...) }

var sentences = texts{"The cat sat, on the mat", "", "Größe  ÉTÉ x 12", "a;b;;ab cat the cat"}

func TestMovingStrings(t *testing.T) {
	likeORT(t, "kernels", 19, func(f *fixture) []string {
		x, constant := f.feed(sentences.in(2, 2)), f.Const(texts{"", "new"}.in(1, 2))
		joined := f.Op("Concat", f.Op("Transpose", x), constant, attrs{"axis": 0})
		isSame := f.Op("Equal", joined, f.feed(texts{"", sentences[3]}.in()))
		return []string{
			f.Op("Gather", joined, f.feed(i64{1, 0, 0}.in()), attrs{"axis": 1}), isSame, f.Op("Identity", x), f.Op("Shape", joined),
			f.Op("Where", isSame, f.Op("Constant", attrs{"value_string": "same"}), joined),
		}
	})
	likeORT(t, "casts", 19, func(f *fixture) []string {
		numbers := f.feed(f32{0.1, -1e20, 123456789, float32(math.Inf(-1)), float32(math.NaN())}.in())
		return []string{
			f.Op("Cast", numbers, attrs{"to": dtype.String}), f.Op("Cast", f.feed(i64{-7, 1 << 60}.in()), attrs{"to": dtype.String}),
			f.Op("Cast", f.feed(texts{"1e-3", "-INF", "nan", " 7"}.in()), attrs{"to": dtype.F32}),
			f.Op("Cast", f.feed(texts{"-12", "9007199254740993"}.in()), attrs{"to": dtype.I64}),
		}
	})
	refuse(t, `"five" is not a number`, 19, func(f *fixture) string {
		return f.Op("Cast", f.feed(texts{"five"}.in()), attrs{"to": dtype.I32})
	})
	for _, op := range []string{"Neg", "Unique", "NonZero", "ArgMax"} {
		refuse(t, "does not work on strings", 19, func(f *fixture) string { return f.Op(op, f.feed(sentences.in())) })
	}
}

func TestStringOperators(t *testing.T) {
	likeORT(t, "join and match", 20, func(f *fixture) []string {
		x := f.feed(sentences.in(4, 1))
		return []string{
			f.Op("StringConcat", x, f.feed(texts{"!", ""}.in())), f.Op("RegexFullMatch", x, attrs{"pattern": `a|(?i)a.*CAT|`}),
		}
	})
	for i, settings := range []attrs{{}, {"delimiter": ";"}, {"delimiter": "at", "maxsplit": 1}, {"maxsplit": 2}} {
		likeORT(t, fmt.Sprint("split ", i), 20, func(f *fixture) []string {
			return f.Ops("StringSplit", 2, f.feed(texts{sentences[0], sentences[2], sentences[3]}.in()), settings)
		})
	}
	for i, settings := range []attrs{
		{"case_change_action": "LOWER"}, {"case_change_action": "UPPER", "stopwords": []string{"été"}},
		{"stopwords": []string{"été", "B"}, "is_case_sensitive": 1}, {"stopwords": []string{"a", "b", "ÉTÉ"}},
	} {
		settings["locale"] = "C.UTF-8"
		likeORT(t, fmt.Sprint("normalise ", i), 20, func(f *fixture) []string {
			return f.Ops("StringNormalizer", 1, f.feed(texts{"A", "Été", "B"}.in(1, 3)), settings)
		})
	}
}

func TestTokenizer(t *testing.T) {
	for i, settings := range []attrs{
		{"tokenexp": `[a-z0-9]{2,}`}, {"tokenexp": `\b\w|^.`, "mark": 1}, {"tokenexp": `a|at s|t\s\w+`, "mincharnum": 3},
		{"tokenexp": "none", "mark": 1}, {"separators": []string{" ", ";+", ","}}, {"separators": []string{" "}, "mincharnum": 3, "mark": 1},
		{"separators": []string{""}}, {"separators": []string{""}, "mark": 1}, {"separators": []string{`\b`}},
	} {
		likeORT(t, fmt.Sprint(i), 17, func(f *fixture) []string {
			all := attrs{"mark": 0, "mincharnum": 1, "pad_value": "#"}
			for name, value := range settings {
				all[name] = value
			}
			return f.Ops("com.microsoft.Tokenizer", 1, f.feed(sentences.in(2, 2)), all)
		})
	}
	for words, c := range map[string][2]string{"pattern is not valid": {"(", "a"}, "not valid UTF-8": {"a", "\xff"}} {
		refuse(t, words, 17, func(f *fixture) string {
			settings := attrs{"mark": 0, "mincharnum": 1, "pad_value": "", "tokenexp": c[0]}
			return f.Op("com.microsoft.Tokenizer", f.feed(texts{c[1]}.in()), settings)
		})
	}
}

func TestGramsOfStrings(t *testing.T) {
	for _, mode := range []string{"TF", "IDF", "TFIDF"} {
		for _, skips := range []int{0, 2} {
			likeORT(t, fmt.Sprint(mode, skips), 17, func(f *fixture) []string {
				return f.Ops("TfIdfVectorizer", 1, f.feed(texts(strings.Fields("a b a c b a b b x a")).in(2, 5)), attrs{
					"mode": mode, "min_gram_length": 1, "max_gram_length": 3, "max_skip_count": skips,
					"pool_strings": strings.Fields("a c  a b  b a  a b b"), "ngram_counts": []int{0, 2, 6},
					"ngram_indexes": []int{0, 1, 2, 3, 4}, "weights": []float64{0.5, 2, 3, 4, 5},
				})
			})
		}
	}
}

func TestStringsCountTowardsTheLimit(t *testing.T) {
	file := onnxtest.New(20)
	x := file.Input("x", dtype.String, "n")
	file.Output(file.Op("StringConcat", x, file.Op("Unsqueeze", x, []int{1})))
	m := must(kn.OpenBytes(file.Encode(), kn.WithLimits(limits.Set{MemoryBytes: 1 << 20})))(t)
	defer m.Close()
	long := strings.Repeat("x", 1000)
	if _, err := m.Run(t.Context(), kn.Tensors{"x": tensor.OfStrings(slices.Repeat([]string{long}, 100))}); !errors.Is(err, limits.ErrExceeded) {
		t.Errorf("got %v", err)
	}
	out := kn.Tensors{}
	for _, word := range []string{"a", "b"} {
		must(0, m.RunInto(t.Context(), kn.Tensors{"x": texts{word}.in()}, out))(t)
		if got := must(tensor.Strings(out[m.Outputs()[0].Name]))(t); !slices.Equal(got, []string{word + word}) {
			t.Errorf("got %q for %q", got, word)
		}
	}
}
