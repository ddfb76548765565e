//go:build unix

package tensorio_test

import (
	"path/filepath"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/tensor"
	"github.com/kn/kn/tensorio"
)

func TestPipes(t *testing.T) {
	want := tensor.Zeros(dtype.F64, 300, 100) // more than a pipe holds
	for _, format := range tensorio.Formats() {
		path := filepath.Join(t.TempDir(), "pipe."+string(format))
		must(t, unix.Mkfifo(path, 0o600))
		written := make(chan error, 1)
		go func() { written <- tensorio.WriteFile(path, want, "x") }()
		if got, _, err := tensorio.ReadFile(path); !same(got, want) {
			t.Errorf("%s: got %v, %v", format, got, err)
		}
		must(t, <-written)
	}
}
