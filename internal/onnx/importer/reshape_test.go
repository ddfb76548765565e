package importer_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/kn/kn"
	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/core/array"
	"github.com/kn/kn/internal/testing/onnxtest"
	"github.com/kn/kn/onnx"
	"github.com/kn/kn/tensor"
)

// reshaped is the specification's rule. It returns nil for a shape that is not valid.
func reshaped(from, to []int, allowZero bool) []int {
	to = slices.Clone(to)
	for i := range to {
		if to[i] == 0 && !allowZero {
			to[i] = from[i]
		}
	}
	if rest := slices.Index(to, -1); rest >= 0 {
		if to[rest] = 1; slices.Min(to) < 1 {
			return nil
		}
		to[rest] = array.Count(from) / array.Count(to)
	}
	if slices.Min(to) < 0 || array.Count(to) != array.Count(from) {
		return nil
	}
	return to
}

// Each size in the shape is a length less 2. The length of an input leads to a variant, and that of data to a formula.
func TestReshapeGivesComputedSizesTheirMeaning(t *testing.T) {
	lengths := map[string]func(f *fixture, input string) string{
		"input": func(f *fixture, input string) string { return f.Op("Shape", input) },
		"data": func(f *fixture, input string) string {
			return f.Op("Shape", f.Op("NonZero", input), attrs{"start": 1})
		},
	}
	ones := func(n int) *tensor.Tensor { return slices.Repeat(f32{1}, n).in() }
	for name, length := range lengths {
		for allowZero := range 2 {
			t.Run(fmt.Sprint(name, "/allowzero=", allowZero), func(t *testing.T) {
				f := newFixture(18, true)
				x := f.Input("x", dtype.F32, "rows", "columns")
				sizes := f.Op("Concat", length(f, f.Input("a", dtype.F32, "m")), length(f, f.Input("b", dtype.F32, "n")),
					attrs{"axis": 0})
				y := f.Op("Neg", f.Op("Reshape", f.Op("Neg", x), f.Op("Sub", sizes, 2), attrs{"allowzero": allowZero}))
				m := must(kn.OpenFS(f.Output(y).FS(), onnxtest.File))(t)
				defer m.Close()
				for _, from := range [][]int{{2, 3}, {3, 0}, {0, 2}, {1, 1}} {
					values := counting(array.Count(from))
					for i := range 36 {
						to := []int{i/6 - 2, i%6 - 2}
						out, err := m.Run(t.Context(), kn.Tensors{"x": values.in(from...), "a": ones(to[0] + 2), "b": ones(to[1] + 2)})
						if want := reshaped(from, to, allowZero == 1); want == nil {
							if !errors.Is(err, kn.ErrInput) {
								t.Errorf("%v to %v gave %v and the error %v", from, to, out, err)
							}
						} else if err != nil || out[y].String() != values.in(want...).String() {
							t.Errorf("%v to %v gave %v and the error %v, want the sizes %v", from, to, out, err, want)
						}
					}
				}
			})
		}
	}
}

func TestOnlyOneSizeCanTakeWhatIsLeft(t *testing.T) {
	for _, count := range []int{0, 1, 6} {
		refuse(t, "-1", 18, func(f *fixture) string {
			computed := f.Op("Sub", f.Op("Shape", f.feed(f32{}.in())), 1)
			return f.Op("Reshape", f.feed(counting(count).in()), f.Op("Concat", computed, []int{-1}, attrs{"axis": 0}))
		})
	}
}

// firstFromSecond reshapes [7,n,3] to [n,-1], so an n of 0 copies the 7.
func firstFromSecond() (m *onnxtest.Model, y string) {
	m = onnxtest.New(18)
	x := m.Input("x", dtype.F32, 7, "n", 3)
	y = m.Op("Reshape", x, m.Op("Concat", m.Op("Shape", x, attrs{"start": 1, "end": 2}), []int{-1}, attrs{"axis": 0}))
	return m.Output(y), y
}

func TestAComputedZeroCostsOtherRunsNothing(t *testing.T) {
	file, y := firstFromSecond()
	m := must(kn.OpenFS(file.FS(), onnxtest.File))(t)
	defer m.Close()
	if got := m.Outputs()[0].Shape.String(); got != "[n,21]" {
		t.Errorf("the output's shape is %s", got)
	}
	for _, c := range []struct{ n, rows, columns int }{{2, 2, 21}, {0, 7, 0}, {5, 5, 21}} {
		inputs, want := kn.Tensors{"x": counting(21*c.n).in(7, c.n, 3)}, []int{c.rows, c.columns}
		got, foretold := must(m.Run(t.Context(), inputs))(t)[y].Dims(), must(m.OutputShapes(inputs))(t)[y]
		if !slices.Equal(got, want) || !slices.Equal(foretold, want) {
			t.Errorf("n=%d: got %v, and %v was foretold; want %v", c.n, got, foretold, want)
		}
	}
}

func TestAnImportedGraphRefusesASpecialSizeThatItWasNotTold(t *testing.T) {
	file, y := firstFromSecond()
	run := func(options ...onnx.Option) (kn.Tensors, error) {
		m := must(kn.Compile(must(onnx.ImportFS(file.FS(), onnxtest.File, options...))(t)))(t)
		defer m.Close()
		return m.Run(t.Context(), kn.Tensors{"x": f32{}.in(7, 0, 3)})
	}
	if _, err := run(); !errors.Is(err, kn.ErrInput) || !strings.Contains(err.Error(), "onnx.WithSize") {
		t.Errorf("got the error %v", err)
	}
	if got := must(run(onnx.WithSize("n", 0)))(t)[y].Dims(); !slices.Equal(got, []int{7, 0}) {
		t.Errorf("got the sizes %v", got)
	}
}
