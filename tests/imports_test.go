package tests

import (
	"go/parser"
	"go/token"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/kn/kn/internal/testing/needs"
)

const module = "github.com/kn/kn"

// layers is the way of the data. A package may import those of earlier layers, and its own layer's.
// A folder that is not listed belongs to the nearest one above it that is.
var layers = [][]string{
	{"limits"}, {"dtype"}, {"shape"}, {"tensor"}, {"shard"}, {"internal/onnx/onnxpb"}, {"tensorio", "imageio"},
	{"internal/core/ir"}, {"graph"}, {"runtime"}, {"internal/core/backend"}, {"runtime/ref"}, {"optimizer"}, {"autodiff", "sparse"},
	{"onnx"}, {"kernels"}, {"kernels/simd"}, {"kernels/ptx"}, {"runtime/cpu"}, {"runtime/cuda"}, {"internal/exec"},
	{"."}, {"kntest"}, {"cmd"}, {"tests", "examples", "docs"}, {"bench"},
}

// layerOf returns -1 for a helper under internal, which sits wherever its imports allow.
func layerOf(t *testing.T, pkg string) int {
	for dir := pkg; dir != "internal"; dir = path.Dir(dir) {
		if dir == "." && pkg != "." {
			t.Fatalf("package %s has no layer: add it to the list", pkg)
		}
		if i := slices.IndexFunc(layers, func(layer []string) bool { return slices.Contains(layer, dir) }); i >= 0 {
			return i
		}
	}
	return -1
}

// readImports returns what each package imports under any build tags, leaving out its tests.
func readImports(t *testing.T) map[string][]string {
	root := os.DirFS("..")
	if _, err := fs.Stat(root, "kn.go"); err != nil {
		needs.Missing(t, "the source tree", "run this test from the tests folder of a checkout")
	}
	imports := map[string][]string{}
	err := fs.WalkDir(root, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && name != "." && (entry.Name()[0] == '.' || entry.Name() == "testdata" ||
			entry.Name() == "node_modules"):
			return fs.SkipDir
		case !strings.HasSuffix(name, ".go") || strings.HasSuffix(name, "_test.go"):
			return nil
		}
		file, err := parser.ParseFile(token.NewFileSet(), "../"+name, nil, parser.ImportsOnly)
		if err != nil {
			return err
		}
		for _, spec := range file.Imports {
			imported, _ := strconv.Unquote(spec.Path.Value) // the parser has checked it
			if rest, ours := strings.CutPrefix(imported, module); ours {
				imported = "./" + path.Clean("."+rest)
			}
			imports[path.Dir(name)] = append(imports[path.Dir(name)], imported)
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return imports
}

// reach returns all that a package imports, directly or not. Our own packages start with "./".
func reach(imports map[string][]string, pkg string) []string {
	found := map[string]bool{}
	for work := slices.Clone(imports[pkg]); len(work) > 0; work = work[1:] {
		if next, ours := strings.CutPrefix(work[0], "./"); ours && !found[work[0]] {
			work = append(work, imports[next]...)
		}
		found[work[0]] = true
	}
	return slices.Sorted(maps.Keys(found))
}

func TestImportsFlowOneWay(t *testing.T) {
	imports := readImports(t)
	if !slices.Contains(reach(imports, "."), "./internal/core/elem") {
		t.Fatal("the imports were not read")
	}
	for pkg := range imports {
		own := layerOf(t, pkg)
		if own < 0 || strings.HasSuffix(pkg, "test") && strings.HasPrefix(pkg, "internal/") {
			continue
		}
		for _, imported := range reach(imports, pkg) {
			if other, ours := strings.CutPrefix(imported, "./"); ours && layerOf(t, other) > own {
				t.Errorf("%s depends on %s, which comes after it", pkg, other)
			}
		}
	}
}

// A program that imports only kn must stay statically linked, and free of what serves tests and the command line.
func TestTheFrontDoorStaysLight(t *testing.T) {
	for _, imported := range reach(readImports(t), ".") {
		for _, heavy := range []string{"cuda", "ptx", "purego", "gorgonia", "cobra", "go-cmp", "rapid", "testing"} {
			if strings.Contains(imported, heavy) || imported == "C" {
				t.Errorf("kn depends on %s", imported)
			}
		}
	}
}
