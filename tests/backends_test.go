package tests

import (
	"testing"

	"github.com/kn/kn"
	"github.com/kn/kn/internal/testing/cudatest"
	"github.com/kn/kn/runtime/cpu"
)

// extraBackends returns what every test runs on, beside ref and the default cpu backend.
func extraBackends(t testing.TB) []*kn.Backend {
	threaded := cpu.New(cpu.WithThreads(3))
	t.Cleanup(func() { threaded.Close() })
	if testing.Short() { // as under the race detector and qemu, where interpreting PTX is far too slow
		return []*kn.Backend{threaded}
	}
	return []*kn.Backend{threaded, cudatest.Open(t)}
}
