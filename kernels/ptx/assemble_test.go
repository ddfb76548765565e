package ptx_test

import (
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/kn/kn/internal/cuda/toolkit"
)

// tuned matches the kernels whose speed depends on staying in registers.
var tuned = regexp.MustCompile(`^(gemm|conv|depthwise|attention)`)

// TestKeptModulesAssemble checks the modules that other tests kept through cudatest.ModulesVariable.
// It takes minutes, and `.ci/cuda kernels` runs it.
func TestKeptModulesAssemble(t *testing.T) {
	dir := os.Getenv("KN_ASSEMBLE_DIR")
	if dir == "" {
		t.Skip("KN_ASSEMBLE_DIR names no directory of modules")
	}
	files, err := filepath.Glob(filepath.Join(dir, "*.ptx"))
	if err != nil || len(files) == 0 {
		t.Fatalf("no modules in %s: %v", dir, err)
	}
	for _, file := range files {
		t.Run(filepath.Base(file), func(t *testing.T) {
			t.Parallel()
			text, err := os.ReadFile(file)
			if err != nil {
				t.Fatal(err)
			}
			usages, err := toolkit.Assemble(t, string(text))
			if err != nil || len(usages) == 0 {
				t.Fatalf("%d kernels assembled: %v", len(usages), err)
			}
			for _, u := range usages {
				if u.SpilledBytes > 0 && tuned.MatchString(u.Kernel) {
					t.Errorf("it spills: %+v", u)
				}
			}
		})
	}
}
