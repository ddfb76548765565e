package importer_test

import "testing"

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
