package needs

import (
	"os"
	"testing"
)

// Python returns the interpreter of the environment that .ci/python.yml describes.
func Python(t testing.TB) string {
	t.Helper()
	python := InCache("python", "bin", "python")
	if _, err := os.Stat(python); err != nil {
		Missing(t, "the project's Python environment", "run .ci/run install")
	}
	return python
}
