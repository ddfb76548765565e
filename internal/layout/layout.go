// Package layout knows where a model's files are in a folder that is laid out as a hub repository.
package layout

import (
	"os"
	"path/filepath"
	"strings"
)

const (
	Tokenizer = "tokenizer.json"
	// Exports is the folder in which repositories keep their ONNX files.
	Exports = "onnx"
	// Model is taken if there are several ONNX files, and else MergedModel: of Optimum's three exports of a decoder,
	// that one serves every step.
	Model, MergedModel = "model.onnx", "decoder_model_merged.onnx"
)

// IsModel reports whether a file has the name of an ONNX file.
func IsModel(name string) bool { return strings.EqualFold(filepath.Ext(name), ".onnx") }

// Places are the folders in which to look for a model's files, in order.
type Places []string

// Around returns the places for the models in a folder. One that has a tokenizer of its own is whole, and so is one that
// the user named, unless it is [Exports].
func Around(folder string, isNamed bool) Places {
	places, above := Places{folder}, filepath.Join(folder, "..")
	if !isExports(folder) && (isNamed && !isExports(above) || places.Find(Tokenizer) != "") {
		return places
	}
	if places = append(places, above); isExports(above) {
		return append(places, filepath.Join(above, ".."))
	}
	return places
}

func isExports(folder string) bool {
	absolute, _ := filepath.Abs(folder)
	return filepath.Base(absolute) == Exports
}

// Find returns the path of a file, or nothing if there is none.
func (p Places) Find(name string) string {
	for _, place := range p {
		if _, err := os.Lstat(filepath.Join(place, name)); err == nil {
			return filepath.Join(place, name)
		}
	}
	return ""
}
