package engine

import "testing"

// InterruptAlways makes even the least work count as long, until the test ends.
func InterruptAlways(t *testing.T) {
	usual := mostUninterrupted
	mostUninterrupted = 0
	t.Cleanup(func() { mostUninterrupted = usual })
}
