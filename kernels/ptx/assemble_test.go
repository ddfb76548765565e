package ptx_test

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/kn/kn/internal/cuda/toolkit"
)

// tuned matches the kernels whose speed depends on staying in registers.
var tuned = regexp.MustCompile(`^(gemm|conv|depthwise|attention)`)

const entry = "\n.visible .entry "

// TestKeptModulesAssemble checks the modules that other tests kept through cudatest.ModulesVariable.
// It takes minutes, and `.ci/cuda kernels` runs it.
func TestKeptModulesAssemble(t *testing.T) {
	const batchSize = 50 // starting ptxas costs more than most kernels do
	dir := os.Getenv("KN_ASSEMBLE_DIR")
	if dir == "" {
		t.Skip("KN_ASSEMBLE_DIR names no directory of modules")
	}
	for preamble, kernels := range distinctKernels(t, dir) {
		t.Logf("%d kernels", len(kernels))
		for batch := range slices.Chunk(kernels, batchSize) {
			t.Run("batch", func(t *testing.T) {
				t.Parallel()
				usages, err := toolkit.Assemble(t, preamble+entry+strings.Join(batch, entry))
				if want := len(batch) * len(toolkit.Architectures); err != nil || len(usages) != want {
					t.Fatalf("%d of %d assembled: %v", len(usages), want, err)
				}
				for _, u := range usages {
					if u.SpilledBytes > 0 && tuned.MatchString(u.Kernel) {
						t.Errorf("it spills: %+v", u)
					}
				}
			})
		}
	}
}

// distinctKernels returns the kernels by what precedes them in their modules. Each name gains the start of a file's.
func distinctKernels(t *testing.T, dir string) map[string][]string {
	files, err := filepath.Glob(filepath.Join(dir, "*.ptx"))
	if err != nil || len(files) == 0 {
		t.Fatalf("no modules in %s: %v", dir, err)
	}
	kernels, seen := map[string][]string{}, map[[sha256.Size]byte]bool{}
	for _, file := range files {
		text, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		parts := strings.Split(string(text), entry)
		for _, kernel := range parts[1:] {
			name, rest, _ := strings.Cut(kernel, "(")
			if sum := sha256.Sum256([]byte(parts[0] + rest)); !seen[sum] {
				seen[sum] = true
				kernels[parts[0]] = append(kernels[parts[0]], fmt.Sprintf("%s_%.12s(%s", name, filepath.Base(file), rest))
			}
		}
	}
	return kernels
}
