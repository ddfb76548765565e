//go:build !cu && (amd64 || arm64)

package libcuda

import "golang.org/x/sys/windows"

const libraryName = "nvcuda.dll"

// loadLibrary looks only where the driver installs itself, and so never in the working directory.
func loadLibrary(name string) (uintptr, error) {
	handle, err := windows.LoadLibraryEx(name, 0, windows.LOAD_LIBRARY_SEARCH_SYSTEM32)
	return uintptr(handle), err
}

func findSymbol(library uintptr, name string) (uintptr, error) {
	return windows.GetProcAddress(windows.Handle(library), name)
}
