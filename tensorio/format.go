package tensorio

import (
	"bufio"
	"fmt"
)

// A Format is a way to store tensors. Its value is the usual extension of its files, without the dot.
type Format string

// The formats.
const (
	NPY         Format = "npy"         // NumPy's file of one array
	NPZ         Format = "npz"         // NumPy's zip archive of named arrays
	Safetensors Format = "safetensors" // named tensors after a JSON header
	PB          Format = "pb"          // ONNX's TensorProto: one tensor and its name
	JSON        Format = "json"        // a number, nested lists, or an object of names to those
	CSV         Format = "csv"         // a table of numbers, which is read as a matrix
)

// Formats returns every format.
func Formats() []Format { return []Format{NPY, NPZ, Safetensors, PB, JSON, CSV} }

// FormatOf returns the format in which a file is read, from its extension in either case, or "" and false.
// Files that end in .tsv and .txt are read as CSV.
func FormatOf(path string) (format Format, ok bool) {
	format = extension(path)
	if format == "tsv" || format == "txt" {
		return CSV, true
	}
	if _, ok := codecs[format]; !ok {
		return "", false
	}
	return format, true
}

// IsText reports whether f is text, which stores no element type.
func (f Format) IsText() bool { return f == JSON || f == CSV }

// HoldsMany reports whether one file can hold several tensors.
func (f Format) HoldsMany() bool { return f == NPZ || f == Safetensors || f == JSON }

type codec struct {
	read func(*source) ([]entry, error)
	// check refuses what the format cannot hold.
	check func(entry) error
	// write may leave an error in the writer, which keeps its first.
	write func(*bufio.Writer, []entry) error
}

var codecs = map[Format]codec{
	NPY:         {readNPY, checkNPY, writeNPY},
	NPZ:         {readNPZ, checkNPZ, writeNPZ},
	Safetensors: {readSafetensors, checkSafetensors, writeSafetensors},
	PB:          {readPB, checkPB, writePB},
	JSON:        {readJSON, checkUnicode, writeJSON},
	CSV:         {readCSV, checkCSV, writeCSV},
}

func (f Format) codec() (codec, error) {
	c, ok := codecs[f]
	if !ok {
		return c, fmt.Errorf("the format %q is not one of %v", f, Formats())
	}
	return c, nil
}
