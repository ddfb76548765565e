package importer_test

import (
	"bytes"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"testing"

	"github.com/kn/kn/internal/onnx/importer"
	"github.com/kn/kn/internal/testing/needs"
)

// registryPath holds what ONNX Runtime says of its kernels, so that the manual can be checked without it.
const registryPath = "testdata/ort_registry.txt"

func TestRegistryIsCurrent(t *testing.T) {
	if runtime.GOARCH != "amd64" {
		t.Skip("ONNX Runtime has other kernels for other processors")
	}
	command := exec.Command(needs.Python(t), "testdata/ort_registry.py")
	command.Env = append(os.Environ(), "ORT_DISABLE_TELEMETRY=1")
	registry := must(command.Output())(t)
	if *update {
		must(0, os.WriteFile(registryPath, registry, 0o666))(t)
	}
	if !bytes.Equal(must(os.ReadFile(registryPath))(t), registry) {
		t.Errorf("%s is out of date: run go generate ./internal/onnx/...", registryPath)
	}
}

// lackingOperators returns ONNX Runtime's version and, by domain, its operators that are not in kn's table.
func lackingOperators(t *testing.T) (version string, byDomain map[string]string) {
	_, text, _ := strings.Cut(string(must(os.ReadFile(registryPath))(t)), "\n")
	lines, known := strings.Fields(text), importer.Opsets()
	byDomain = map[string]string{}
	for _, name := range lines[1:] {
		if _, has := known[name]; !has {
			dot := strings.LastIndexByte(name, '.')
			domain := name[:max(dot, 0)]
			byDomain[domain] = strings.TrimPrefix(byDomain[domain]+", "+name[dot+1:], ", ")
		}
	}
	return lines[0], byDomain
}
