package onnxpb

import (
	"bytes"
	"strings"
)

// headBytes is how much of a file [recognize] needs.
const headBytes = 64

const exportIt = "; export the model to ONNX first"

// signatures are the starts of files that people mistake for models.
var signatures = []struct {
	offset      int
	magic, what string
}{
	{0, "version https://git-lfs", "it is a Git LFS pointer; fetch the real file with `git lfs pull`"},
	{0, "PK\x03\x04", "it is a zip archive, such as a PyTorch or Keras checkpoint; unpack it, or export it to ONNX"},
	{0, "\x1f\x8b", "it is compressed with gzip; unpack it first"},
	{0, "\x80\x02", "it is a Python pickle, such as an old PyTorch checkpoint" + exportIt},
	{0, "\x80\x04", "it is a Python pickle" + exportIt},
	{0, "GGUF", "it is a GGUF file" + exportIt},
	{0, "\x89HDF", "it is an HDF5 file, such as a Keras model" + exportIt},
	{0, "\x93NUMPY", "it is a NumPy array"},
	{4, "TFL3", "it is a TensorFlow Lite model" + exportIt},
	{4, "ORTM", "it is in ONNX Runtime's own format; use the .onnx file from which it was made"},
	{5, "\x00\x00\x00{", "it is a safetensors file, which holds weights but no graph" + exportIt},
}

// recognize says what a file is, from its first bytes, or returns "".
func recognize(head []byte) string {
	if len(head) == 0 {
		return "the file is empty"
	}
	for _, s := range signatures {
		if len(head) > s.offset && bytes.HasPrefix(head[s.offset:], []byte(s.magic)) {
			return s.what
		}
	}
	switch text := strings.ToLower(strings.TrimLeft(string(head), "\ufeff \t\r\n")); {
	case strings.HasPrefix(text, "<!doctype html"), strings.HasPrefix(text, "<html"):
		return "it is an HTML page, as a failed download leaves behind"
	case strings.HasPrefix(text, "{"):
		return "it is JSON text"
	}
	return ""
}
