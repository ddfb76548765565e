package needs

import (
	"cmp"
	"os"
	"path/filepath"
	"testing"
)

// Python returns the interpreter of the environment that .ci/python.yml describes.
func Python(t testing.TB) string {
	t.Helper()
	home, _ := os.UserHomeDir() // without one, the path below is not found
	python := filepath.Join(cmp.Or(os.Getenv("KN_CACHE"), filepath.Join(home, ".cache", "kn")), "python", "bin", "python")
	if _, err := os.Stat(python); err != nil {
		Missing(t, "the project's Python environment", "run .ci/run install")
	}
	return python
}
