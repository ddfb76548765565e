package onnx_test

import (
	"path/filepath"
	"testing"

	"github.com/kn/kn"
	"github.com/kn/kn/internal/core/elem"
)

func TestPathsThatAreNeitherAbsoluteNorRelative(t *testing.T) {
	root := t.TempDir()
	store(t, elem.Bytes(largeWeights), root, "models", "w.bin")
	path := store(t, weightsModel("location", "w.bin").Encode(), root, "models", "m.onnx")
	drive := filepath.VolumeName(path)
	t.Chdir(root)
	wantWeights(t)(kn.Open(path[len(drive):]))
	wantWeights(t)(kn.Open(drive + `models\m.onnx`))
	t.Chdir("models")
	wantWeights(t)(kn.Open(drive + "m.onnx"))
}
