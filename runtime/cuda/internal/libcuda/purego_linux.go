//go:build !cu && !android && (amd64 || arm64)

package libcuda

import "github.com/ebitengine/purego"

const libraryName = "libcuda.so.1"

func loadLibrary(name string) (uintptr, error) {
	return purego.Dlopen(name, purego.RTLD_NOW|purego.RTLD_LOCAL)
}

func findSymbol(library uintptr, name string) (uintptr, error) { return purego.Dlsym(library, name) }
