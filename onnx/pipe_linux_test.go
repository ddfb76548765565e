package onnx_test

import (
	"fmt"
	"os"
	"testing"

	"github.com/kn/kn/onnx"
)

func TestAPipeIsNamedAsSuch(t *testing.T) {
	r, w, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer r.Close()
	defer w.Close()
	_, err = onnx.Import(fmt.Sprint("/proc/self/fd/", r.Fd()))
	wantWords(t, err, "a pipe")
}
