// Package toolkit gives tests the NVIDIA tools that `.ci/cuda install` puts in $KN_CACHE, or ~/.cache/kn.
// A function ends its test through needs.Missing if its tool is not there.
package toolkit

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/kn/kn/internal/testing/needs"
)

// Architectures are the targets that generated PTX must assemble for.
var Architectures = []string{"sm_80", "sm_90"}

func path(name string) string { return needs.InCache("cuda", name) }

func find(t testing.TB, name string) string {
	t.Helper()
	if _, err := os.Stat(path(name)); err != nil {
		needs.Missing(t, filepath.Base(name), "run .ci/cuda install")
	}
	return path(name)
}

const ptxas = "nvcc/bin/ptxas"

// Include returns the directory with CUDA 12's cuda.h.
func Include(t testing.TB) string {
	t.Helper()
	return filepath.Dir(find(t, "headers/targets/x86_64-linux/include/cuda.h"))
}

// RealDriver returns the path of a real libcuda, which works as far as finding that there is no device.
func RealDriver(t testing.TB) string {
	t.Helper()
	return find(t, "compat/cuda-compat/libcuda.so.1")
}

// Compile turns a file of CUDA C++, which may use CuTe, into PTX for an architecture. The result is kept with the
// compiler, because CuTe takes many seconds.
func Compile(t testing.TB, source, architecture string) string {
	t.Helper()
	nvcc, cute := find(t, "nvcc/bin/nvcc"), find(t, "cutlass/include")
	args := []string{"-ptx", "-arch", architecture, "-std=c++17", "--expt-relaxed-constexpr", "-I", cute, source}
	key := sha256.Sum256(fmt.Append(nil, args, read(t, source), read(t, filepath.Join(cute, "cutlass/version.h"))))
	out := path(fmt.Sprintf("nvcc/%x.ptx", key))
	if _, err := os.Stat(out); err != nil {
		partial := fmt.Sprintf("%s.%d", out, os.Getpid())
		command := exec.Command(nvcc, append(args, "-o", partial)...)
		command.Env = append(os.Environ(), "PATH="+filepath.Dir(nvcc)+string(os.PathListSeparator)+os.Getenv("PATH"))
		if log, err := command.CombinedOutput(); err != nil {
			t.Fatalf("nvcc %s: %v\n%s", source, err, log)
		}
		if err := os.Rename(partial, out); err != nil {
			t.Fatal(err)
		}
	}
	return read(t, out)
}

func read(t testing.TB, file string) string {
	t.Helper()
	content, err := os.ReadFile(file)
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}

// Usage is what one kernel needs on one architecture.
type Usage struct {
	Kernel, Architecture string
	Registers            int
	SpilledBytes         int // stored and loaded
}

var usageReport = regexp.MustCompile(
	`(?s)Compiling entry function '([^']+)'.*?(\d+) bytes spill stores, (\d+) bytes spill loads.*?Used (\d+) registers`)

// Assemble runs ptxas on a module for each of Architectures, or for sm_90a alone if that is its target.
// A warning is an error, and so is a note that wgmma has been slowed down. The error has the log.
func Assemble(t testing.TB, ptx string) ([]Usage, error) {
	t.Helper()
	tool, dir := find(t, ptxas), t.TempDir()
	source := filepath.Join(dir, "module.ptx")
	if err := os.WriteFile(source, []byte(ptx), 0o600); err != nil {
		t.Fatal(err)
	}
	var usages []Usage
	architectures := Architectures
	if strings.Contains(ptx, ".target sm_90a") {
		architectures = []string{"sm_90a"}
	}
	for _, architecture := range architectures {
		command := exec.Command(tool, "-v", "-Werror", "-arch", architecture, "-o", source+".cubin", source)
		log, err := command.CombinedOutput()
		reports := usageReport.FindAllStringSubmatch(string(log), -1)
		if err == nil && strings.Contains(string(log), "Performance Loss") {
			err = errors.New("a kernel was slowed down")
		} else if kernels := strings.Count(ptx, ".entry "); err == nil && len(reports) != kernels {
			err = fmt.Errorf("%d of %d kernels were reported", len(reports), kernels)
		}
		if err != nil {
			return nil, fmt.Errorf("ptxas for %s: %w\n%s", architecture, err, log)
		}
		for _, found := range reports {
			number := func(i int) int {
				n, _ := strconv.Atoi(found[i]) // the pattern admits only digits
				return n
			}
			usages = append(usages, Usage{found[1], architecture, number(4), number(2) + number(3)})
		}
	}
	return usages, nil
}
