package importer_test

import (
	"testing"

	"github.com/kn/kn/internal/testing/onnxtest"
	"github.com/kn/kn/kntest"
	"github.com/kn/kn/onnx"
)

func TestExpandChecksTheShapeThatIsAskedFor(t *testing.T) {
	refuse(t, "must be 1 or", 13, func(f *fixture) string {
		return f.Op("Expand", f.feed(counting(5).in(), 1), f.feed(i64{4}.in(), 1))
	})
}

func TestAFlagIsZeroOrOne(t *testing.T) {
	for _, name := range []string{"keepdims", "select_last_index"} {
		refuse(t, "is 2, but must be 0 or 1", 13, func(f *fixture) string {
			return f.Op("ArgMax", f.feed(counting(3).in()), attrs{name: 2})
		})
	}
}

func TestReverseSequenceChecksItsLengths(t *testing.T) {
	for _, length := range []int64{-1, 4} {
		refuse(t, "out of range", 13, func(f *fixture) string {
			return f.Op("ReverseSequence", f.feed(counting(6).in(3, 2)), f.feed(i64{length, 2}.in()))
		})
	}
}

func TestASequenceThatOutgrowsAList(t *testing.T) {
	const length = 1030
	f := newFixture(13, false)
	x := f.feed(f32{1}.in())
	sequence := f.Op("SequenceEmpty")
	for i := range length {
		sequence = f.Op("SequenceInsert", sequence, f.Op("Mul", x, float64(i)))
	}
	sequence = f.Op("SequenceInsert", f.Op("SequenceErase", sequence, 0), x, 0)
	f.want(f.Op("ConcatFromSequence", sequence, attrs{"axis": 0}), append(f32{1}, counting(length)[1:]...).in())
	kntest.TestAll(t, must(onnx.ImportFS(f.FS(), onnxtest.File))(t), f.inputs, f.wanted)
}
