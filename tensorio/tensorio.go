// Package tensorio reads and writes tensors as NumPy's .npy and .npz, safetensors, ONNX's TensorProto, JSON and CSV.
//
// [Read] and [Write] handle one tensor, and [ReadAll] and [WriteAll] any number of named ones. Each has a twin for
// files, which takes the format from the extension. JSON and CSV store no element type: see [WithType].
package tensorio

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/kn/kn/internal/atomicfile"
	"github.com/kn/kn/internal/core/array"
	"github.com/kn/kn/internal/tabletext"
	"github.com/kn/kn/tensor"
)

// An entry is a dense array, and its name or "".
type entry struct {
	name string
	array.Array
}

// Read is like [ReadAll] for data that holds exactly one tensor. The name is "" if the data holds none.
func Read(r io.Reader, format Format, options ...Option) (t *tensor.Tensor, name string, err error) {
	return only(ReadAll(r, format, options...))
}

// ReadFile is like [ReadAllFile] for a file that holds exactly one tensor. The name is "" if the file holds none.
func ReadFile(path string, options ...Option) (t *tensor.Tensor, name string, err error) {
	tensors, err := ReadAllFile(path, options...)
	if err != nil {
		return nil, "", err
	}
	t, name, err = only(tensors, nil)
	return t, name, inFile(path, err)
}

// ReadAll reads r to its end, and returns the tensors by name. A tensor that has no name is under "".
// If format is "", the contents decide between NPY, NPZ, Safetensors and JSON.
func ReadAll(r io.Reader, format Format, options ...Option) (map[string]*tensor.Tensor, error) {
	if r == nil {
		return nil, errors.New("the reader is nil")
	}
	return read(r, nil, format, options)
}

// ReadAllFile is like [ReadAll] for a file or a pipe, in the format that [FormatOf] gives.
func ReadAllFile(path string, options ...Option) (map[string]*tensor.Tensor, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	var whole *io.SectionReader
	if info, err := file.Stat(); err == nil && info.Mode().IsRegular() {
		whole = io.NewSectionReader(file, 0, info.Size())
	}
	format, _ := FormatOf(path)
	tensors, err := read(file, whole, format, options)
	return tensors, inFile(path, err)
}

func only(tensors map[string]*tensor.Tensor, err error) (*tensor.Tensor, string, error) {
	if err != nil {
		return nil, "", err
	}
	names := slices.Sorted(maps.Keys(tensors))
	if len(names) != 1 {
		return nil, "", fmt.Errorf("the file holds %d tensors, not one: %s", len(names), tabletext.SomeOf(names))
	}
	return tensors[names[0]], names[0], nil
}

// Write writes one tensor. The name is stored if the format has room for one.
func Write(w io.Writer, format Format, t *tensor.Tensor, name string) error {
	return WriteAll(w, format, map[string]*tensor.Tensor{name: t})
}

// WriteFile is like [Write] for a file, and follows the rules of [WriteAllFile].
func WriteFile(path string, t *tensor.Tensor, name string) error {
	return WriteAllFile(path, map[string]*tensor.Tensor{name: t})
}

// WriteAll writes tensors in the order of their names. There must be exactly one unless [Format.HoldsMany].
// If the format cannot hold them, nothing is written.
func WriteAll(w io.Writer, format Format, tensors map[string]*tensor.Tensor) error {
	c, err := format.codec()
	switch {
	case err != nil:
		return err
	case w == nil:
		return errors.New("the writer is nil")
	case !format.HoldsMany() && len(tensors) != 1:
		return fmt.Errorf("a .%s file holds one tensor, not %d: use .npz, .safetensors or .json", format, len(tensors))
	}
	var entries []entry
	for _, name := range slices.Sorted(maps.Keys(tensors)) {
		a, err := (*array.Handle)(tensors[name]).Unwrap()
		if err == nil {
			a, err = a.Dense()
		}
		if err == nil {
			err = c.check(entry{name, a})
		}
		if format.HoldsMany() && !utf8.ValidString(name) {
			err = errors.New("the name is not UTF-8")
		}
		if err != nil {
			return inTensor(name, err)
		}
		entries = append(entries, entry{name, a})
	}
	buffered := bufio.NewWriter(w)
	if err := c.write(buffered, entries); err != nil {
		return err
	}
	return buffered.Flush()
}

// WriteAllFile is like [WriteAll] for a file, in the format that its extension names.
// The file is replaced whole or not at all.
func WriteAllFile(path string, tensors map[string]*tensor.Tensor) error {
	format := extension(path)
	if _, err := format.codec(); err != nil {
		return inFile(path, err)
	}
	return inFile(path, atomicfile.Write(path, func(w io.Writer) error { return WriteAll(w, format, tensors) }))
}

func extension(path string) Format {
	return Format(strings.ToLower(strings.TrimPrefix(filepath.Ext(path), ".")))
}

func inTensor(name string, err error) error {
	if err == nil || name == "" {
		return err
	}
	return fmt.Errorf("tensor %.100q: %w", name, err)
}

// inFile puts path before err, in place of any that the system put there, which may be that of a scratch file.
func inFile(path string, err error) error {
	if err == nil {
		return nil
	}
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	} else if linkErr, ok := errors.AsType[*os.LinkError](err); ok {
		err = linkErr.Err
	}
	return fmt.Errorf("%s: %w", path, err)
}
