package needs

import (
	"cmp"
	"os"
	"path/filepath"
)

// InCache returns a path within the folder where .ci/run installs its tools.
func InCache(elements ...string) string {
	home, _ := os.UserHomeDir() // without one, nothing is found
	return filepath.Join(cmp.Or(os.Getenv("KN_CACHE"), filepath.Join(home, ".cache", "kn")), filepath.Join(elements...))
}
