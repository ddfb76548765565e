package docs

import (
	"errors"
	"fmt"
	"go/ast"
	"go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

func run(t *testing.T, folder, program string, args ...string) string {
	t.Helper()
	var stderr strings.Builder
	command := exec.CommandContext(t.Context(), program, args...)
	command.Dir, command.Stderr = folder, &stderr
	stdout, err := command.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s", command, err, &stderr)
	}
	return string(stdout)
}

func TestGoBlocks(t *testing.T) {
	c := newChecker(t)
	for page, text := range pages(t) {
		for _, at := range fence.FindAllStringSubmatchIndex(text, -1) {
			language, code := text[at[2]:at[3]], text[at[4]:at[5]]
			if language != "go" {
				continue
			}
			place := fmt.Sprintf("%s:%d", page, 1+strings.Count(text[:at[4]], "\n"))
			located := "//line " + place + "\n" + code
			t.Run(place, func(t *testing.T) {
				if strings.Contains("\n"+code, "\npackage main\n") {
					runProgram(t, located)
				} else if err := c.check(located, given[page]); err != nil {
					t.Error(err)
				}
			})
		}
	}
}

func TestFaultyFragmentsAreFound(t *testing.T) {
	c := newChecker(t)
	for code, want := range map[string]string{
		`m, err := kn.Load("model.onnx")`:  "undefined: kn.Load",
		"out, err := m.Run(in)":            "not enough arguments",
		"func f() error { return absent }": "undefined: absent",
		"m.Close(":                         "expected",
	} {
		if err := c.check(code, ""); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got the error %v, want one with %q", code, err, want)
		}
	}
}

// runProgram gives a program a model that takes "x", f32[batch,4], and returns "y", f32[batch,3].
func runProgram(t *testing.T, code string) {
	folder := t.TempDir()
	source, program := filepath.Join(folder, "main.go"), filepath.Join(folder, "program.exe")
	model, err := os.ReadFile("../examples/embed/colours.onnx")
	if err := errors.Join(err, os.WriteFile(filepath.Join(folder, "model.onnx"), model, 0o666),
		os.WriteFile(source, []byte(code), 0o666)); err != nil {
		t.Fatal(err)
	}
	run(t, "..", "go", "build", "-o", program, source)
	if run(t, folder, program, "model.onnx") == "" {
		t.Error("the program printed nothing")
	}
}

// A checker type-checks fragments: lists of statements, or of declarations, with no imports.
type checker struct {
	files    *token.FileSet
	importer types.Importer
	imports  string
}

var notForUsers = regexp.MustCompile(`/(internal|kernels|cmd|examples|tests|tools|docs)(/|$)`)

func newChecker(t *testing.T) *checker {
	packages := strings.Fields(run(t, "..", "go", "list", "./..."))
	packages = append(slices.DeleteFunc(packages, notForUsers.MatchString), standardPackages...)
	c := &checker{files: token.NewFileSet()}
	exports := map[string]string{}
	listed := run(t, "..", "go", append([]string{"list", "-export", "-f", "{{.ImportPath}} {{.Export}}"}, packages...)...)
	for line := range strings.Lines(listed) {
		path, file, _ := strings.Cut(strings.TrimSpace(line), " ")
		exports[path] = file
		c.imports += fmt.Sprintf("import %q\n", path)
	}
	c.importer = importer.ForCompiler(c.files, "gc", func(path string) (io.ReadCloser, error) {
		return os.Open(exports[path])
	})
	return c
}

func (c *checker) check(code, given string) error {
	head := "package fragment\n" + c.imports + "var (" + givenEverywhere + given + ")\n"
	file, err := parser.ParseFile(c.files, "", head+code, 0)
	if err != nil {
		file, err = parser.ParseFile(c.files, "", head+"func _() error {{\n"+code+"\n}; return nil}", 0)
	}
	if err != nil {
		return err
	}
	config := types.Config{Importer: c.importer, Error: func(fault error) {
		if text := fault.Error(); !strings.Contains(text, "and not used") {
			err = errors.Join(err, fault)
		}
	}}
	_, _ = config.Check("fragment", c.files, []*ast.File{file}, nil) // config.Error has seen each fault
	return err
}
