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
