package importer_test

import "testing"

func TestExpandChecksTheShapeThatIsAskedFor(t *testing.T) {
	refuse(t, "must be 1 or", 13, func(f *fixture) string {
		return f.Op("Expand", f.feed(counting(5).in(), 1), f.feed(i64{4}.in(), 1))
	})
}
