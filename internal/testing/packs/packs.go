// Package packs joins many small PTX modules into a few large ones, and lets a context serve the small ones from them.
// The tests make thousands of modules, and a driver or ptxas takes longer to start on one than to compile it.
package packs

import (
	"crypto/sha256"
	"fmt"
	"iter"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

const entry = "\n.visible .entry "

// A kernel is an entry point, cut out of its module.
type kernel struct {
	preamble string // what precedes the kernels of the module
	name     string
	rest     string // from after the name's parenthesis
}

func kernelsOf(module string) iter.Seq[kernel] {
	return func(yield func(kernel) bool) {
		parts := strings.Split(module, entry)
		for _, part := range parts[1:] {
			if name, rest, _ := strings.Cut(part, "("); !yield(kernel{parts[0], name, rest}) {
				return
			}
		}
	}
}

// packedName is the kernel's name in a pack, which no different kernel has.
func (k kernel) packedName() string {
	return fmt.Sprintf("%s_%.8x", k.name, sha256.Sum256([]byte(k.preamble+k.rest)))
}

// Join returns the distinct kernels of some modules in about count modules of equal length.
// Kernels with different preambles stay apart, which can add one module for each preamble.
func Join(modules []string, count int) []string {
	byPreamble, seen, total := map[string][]string{}, map[string]bool{}, 0
	for _, module := range modules {
		for k := range kernelsOf(module) {
			if name := k.packedName(); !seen[name] {
				text := entry + name + "(" + k.rest
				byPreamble[k.preamble], seen[name], total = append(byPreamble[k.preamble], text), true, total+len(text)
			}
		}
	}
	var packs []string
	for _, preamble := range slices.Sorted(maps.Keys(byPreamble)) {
		for kernels := byPreamble[preamble]; len(kernels) > 0; {
			n := 0
			for length := 0; n < len(kernels) && length*count < total; n++ {
				length += len(kernels[n])
			}
			packs, kernels = append(packs, preamble+strings.Join(kernels[:n], "")), kernels[n:]
		}
	}
	return packs
}

// Read returns the modules in a folder.
func Read(dir string) ([]string, error) {
	files, err := os.ReadDir(dir)
	modules := make([]string, len(files))
	for i := 0; err == nil && i < len(files); i++ {
		var text []byte
		text, err = os.ReadFile(filepath.Join(dir, files[i].Name()))
		modules[i] = string(text)
	}
	return modules, err
}

// Keep writes a module to a folder, once however often it is given.
func Keep(dir, module string) error {
	return os.WriteFile(filepath.Join(dir, fmt.Sprintf("%x.ptx", sha256.Sum256([]byte(module)))), []byte(module), 0o600)
}
