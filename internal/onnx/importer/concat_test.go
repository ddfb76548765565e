package importer_test

import (
	"testing"

	"github.com/kn/kn"
	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/testing/onnxtest"
	"github.com/kn/kn/tensor"
)

func TestConcatLeavesOutAnEmptyOperand(t *testing.T) {
	file := onnxtest.New(17)
	y := file.Op("Concat", file.Input("a", dtype.F32, nil, nil), file.Input("b", dtype.F32, nil, nil), attrs{"axis": 1})
	m := must(kn.OpenFS(file.Output(y).FS(), onnxtest.File))(t)
	defer m.Close()
	none := func(dims ...int) *tensor.Tensor { return f32{}.in(dims...) }
	pair := counting(2).in(2, 1)
	for i, c := range []struct{ a, b, want *tensor.Tensor }{
		{none(1, 0), pair, pair},
		{pair, pair, f32{0, 0, 1, 1}.in(2, 2)},
		{pair, none(3, 0), pair},
		{none(2, 0), pair, pair},
		{none(1, 0), none(3, 0), none(1, 0)},
		{counting(1).in(1, 1), pair, nil},
		{none(0, 1), pair, nil}, // it would leave a column without values
	} {
		got, err := m.Run(t.Context(), kn.Tensors{"a": c.a, "b": c.b})
		if (err != nil) != (c.want == nil) || err == nil && got[y].String() != c.want.String() {
			t.Errorf("case %d: got %v and the error %v, want %v", i, got[y], err, c.want)
		}
	}
}

func TestConcatOfAnOperandThatDataLeavesEmpty(t *testing.T) {
	join := func(f *fixture, picks bools, rows int) string {
		picked := f.Op("Compress", f.feed(counting(rows).in(rows, 1)), f.feed(picks.in()), attrs{"axis": 1})
		return f.Op("Concat", picked, f.feed(f32{7, 8}.in(2, 1), 1), attrs{"axis": 1})
	}
	check(t, "empty", 17, func(f *fixture) {
		f.want(join(f, bools{true}, 2), f32{0, 7, 1, 8}.in(2, 2))
		if f.symbolic {
			f.want(join(f, bools{false}, 3), f32{7, 8}.in(2, 1))
		}
	})
	refuse(t, "not joined", 17, func(f *fixture) string { return join(f, bools{true}, 3) })
}
