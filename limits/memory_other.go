//go:build !linux

package limits

import (
	"cmp"

	machine "github.com/pbnjay/memory"
)

// availableMemory returns the machine's RAM. A system that does not tell it, such as WebAssembly, gets a bound that
// absurd requests pass.
func availableMemory() int64 { return cmp.Or(int64(machine.TotalMemory()), 256<<30) }
