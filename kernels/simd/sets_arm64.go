package simd

// Go needs NEON on arm64, so every processor that it runs on has all that the kernels use.
func nativeSets() []*Set { return []*Set{neon.set()} }
