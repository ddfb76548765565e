//go:build !linux

package simd

import "testing"

// guarded has no guard pages here. Stray writes still show, in the bytes around each operand.
func guarded(_ testing.TB, size int) []byte { return make([]byte, size) }
