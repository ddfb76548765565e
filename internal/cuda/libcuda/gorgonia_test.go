//go:build cu && linux

package libcuda

import (
	"testing"

	"github.com/kn/kn/internal/cuda/driver"
	"github.com/kn/kn/internal/testing/needs"
)

// openFake cannot load the fake itself, because cu binds to the library before any test starts.
func openFake(t *testing.T) driver.Driver {
	t.Helper()
	d, err := Open()
	if err != nil {
		t.Fatal(err)
	}
	if devices, err := d.Devices(); err != nil || len(devices) == 0 || devices[0].Name != "Fake 40" {
		needs.Missing(t, "the fake driver", "run .ci/cuda check, which preloads it")
	}
	return d
}
