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

// layers has every package, in the way of the data. Each may import only those on earlier lines.
var layers = []string{
	// The vocabulary, and the core.
	"limits dtype shape internal/core/bug internal/core/filekind internal/core/printable internal/atomicfile internal/layout",
	"internal/core/quota internal/core/elem",
	"internal/core/array",
	"tensor internal/tabletext internal/core/ir internal/onnx/onnxpb internal/onnx/files internal/onnx/nms",
	"graph internal/core/backend shard tensorio imageio",
	"runtime internal/feed",

	// The compiler.
	"internal/core/eval internal/core/rows",
	"runtime/ref",
	"internal/exec/variant autodiff sparse",
	"internal/onnx/importer",
	"onnx",
	"optimizer/internal/passes",
	"optimizer/pipeline",
	"optimizer",

	// The backends.
	"kernels kernels/fft kernels/simd/internal/winograd kernels/ptx/asm internal/cuda/driver",
	"kernels/simd kernels/simd/internal/gen kernels/ptx/calc internal/cuda/libcuda",
	"runtime/cpu kernels/ptx",
	"internal/cuda/engine",
	"runtime/cuda",

	// The front door, and what is built on it.
	"internal/exec",
	".",
	"internal/verify/compare internal/verify/diverge internal/verify/measure",
	"internal/verify/cases kntest",
	"text/tokenizer/internal/chars",
	"text/tokenizer/internal/pattern",
	"text/tokenizer",
	"text/chat/internal/jinja",
	"text/chat",
	"text hub",
	"serve/internal/refusal serve/internal/batch serve/internal/inferencepb serve/internal/inferencepb/gen",
	"serve/internal/budget",
	"serve/internal/decode",
	"serve/internal/oip serve/internal/openai",
	"serve",
	"bulk/internal/table bulk/internal/ledger",
	"bulk/internal/parquetio bulk/internal/textio bulk/internal/fit",
	"bulk",
	"cmd/kncli/internal/sample cmd/kncli/internal/drawing cmd/kncli/internal/demo cmd/kncli/internal/progress",
	"cmd/kncli/internal/inspect cmd/kncli/internal/crosscheck",
	"cmd/kncli",
	"examples/arrays examples/decode examples/embed examples/gcn examples/graph examples/server examples/shard examples/train",
	"examples/text",

	// What only tests and tools use.
	"internal/testing/needs internal/testing/property internal/testing/onnxtest internal/testing/divergetest",
	"internal/testing/casetest internal/testing/toolkit internal/testing/oneshot internal/testing/packs",
	"internal/testing/isacheck internal/testing/emulator/syntax cmd/kncli/internal/sample/sampletest",
	"internal/testing/emulator/alu",
	"internal/testing/emulator/machine",
	"internal/testing/emulator",
	"internal/testing/cudatest",
	"internal/testing/hubtest internal/testing/texttest",
	"internal/testing/texttest/write internal/testing/bulktest",
	"internal/testing/bulktest/write",
	"tools/api tools/cancel tools/gpucheck tools/growth tools/release tools/soak tools/soakserve",
	"tests bench bench/bulk/engine bench/serve bench/sparse bench/text/tokenize examples/embed/generate",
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
		pkg := path.Dir(name)
		imports[pkg] = slices.Clip(imports[pkg]) // a package may import nothing
		for _, spec := range file.Imports {
			imported, _ := strconv.Unquote(spec.Path.Value) // the parser has checked it
			if rest, ours := strings.CutPrefix(imported, module); ours {
				imported = "./" + path.Clean("."+rest)
			}
			imports[pkg] = append(imports[pkg], imported)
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
	imports, layerOf := readImports(t), map[string]int{}
	for i, layer := range layers {
		for _, pkg := range strings.Fields(layer) {
			if _, exists := imports[pkg]; !exists {
				t.Errorf("there is no package %s", pkg)
			}
			layerOf[pkg] = i
		}
	}
	if !slices.Contains(reach(imports, "."), "./internal/core/elem") {
		t.Fatal("the imports were not read")
	}
	for pkg, imported := range imports {
		own, isKnown := layerOf[pkg]
		if !isKnown {
			t.Errorf("package %s has no layer: add it to the table", pkg)
			continue
		}
		for _, name := range imported {
			if other, ours := strings.CutPrefix(name, "./"); ours && layerOf[other] >= own {
				t.Errorf("%s imports %s, which does not come before it", pkg, other)
			}
		}
	}
}

// A program that imports only kn must stay statically linked, and free of what serves tests and the command line.
func TestTheFrontDoorStaysLight(t *testing.T) {
	for _, imported := range reach(readImports(t), ".") {
		for _, heavy := range []string{"cuda", "ptx", "purego", "gorgonia", "cobra", "go-cmp", "rapid", "testing", "arrow", "parquet"} {
			if strings.Contains(imported, heavy) || imported == "C" {
				t.Errorf("kn depends on %s", imported)
			}
		}
	}
}
