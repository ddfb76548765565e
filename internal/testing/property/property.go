// Package property runs property tests so that a plain go test always tries the same cases.
package property

import (
	"flag"
	"sync"
	"testing"

	"pgregory.net/rapid"
)

var setDefaults = sync.OnceValue(func() error {
	if flag.Lookup("rapid.seed").Value.String() != "0" {
		return nil
	}
	return flag.Set("rapid.seed", "1")
})

// Check is rapid.Check with a fixed seed. Try other cases with -rapid.seed=N, and more with -rapid.checks=N.
func Check(t *testing.T, holds func(*rapid.T)) {
	t.Helper()
	if err := setDefaults(); err != nil {
		t.Fatal(err)
	}
	rapid.Check(t, holds)
}
