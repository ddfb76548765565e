//go:build !cu && !android && (amd64 || arm64)

package libcuda

import (
	"runtime"

	"github.com/ebitengine/purego"
)

const libraryName = "libcuda.so.1"

func loadLibrary(name string) (uintptr, error) {
	runtime.LockOSThread() // the reason for a failure is kept for each thread, and read by a second call
	defer runtime.UnlockOSThread()
	return purego.Dlopen(name, purego.RTLD_NOW|purego.RTLD_LOCAL)
}

func findSymbol(library uintptr, name string) (uintptr, error) { return purego.Dlsym(library, name) }
