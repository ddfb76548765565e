//go:build !amd64

package simd

func nativeSets() []*Set { return nil }
