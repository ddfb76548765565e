// Package cases reads and writes the layout of ONNX's own tests:
//
//	CASE/model.onnx
//	CASE/test_data_set_N/input_K.pb
//	CASE/test_data_set_N/output_K.pb
package cases

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

const modelFile = "model.onnx"

// A Case is the path of a folder with a model and its data sets.
type Case string

// Name returns the name of the folder.
func (c Case) Name() string { return filepath.Base(string(c)) }

// Model returns the path of the model.
func (c Case) Model() string { return filepath.Join(string(c), modelFile) }

const dataSetPrefix = "test_data_set_"

// DataSet returns the path of data set n.
func (c Case) DataSet(n int) string { return filepath.Join(string(c), dataSetPrefix+strconv.Itoa(n)) }

// DataSets returns the paths of the data sets, in order. It is an error if there is none.
func (c Case) DataSets() ([]string, error) {
	found, err := listNumbered(string(c), dataSetPrefix, "")
	if err != nil {
		return nil, err
	}
	if len(found) == 0 {
		return nil, fmt.Errorf("%s holds no folder named %sN", c, dataSetPrefix)
	}
	paths := make([]string, len(found))
	for i, entry := range found {
		paths[i] = entry.path
	}
	return paths, nil
}

// IsBare reports whether the folder can be read and has no data set.
func (c Case) IsBare() bool {
	found, err := listNumbered(string(c), dataSetPrefix, "")
	return err == nil && len(found) == 0
}

// Find returns dir if it is a case, and otherwise the cases directly within it, sorted by name.
// It is an error if there is none.
func Find(dir string) ([]Case, error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	if c := Case(filepath.Clean(dir)); c.exists() {
		return []Case{c}, nil
	}
	var found []Case
	for _, entry := range entries {
		if c := Case(filepath.Join(dir, entry.Name())); c.exists() {
			found = append(found, c)
		}
	}
	if len(found) == 0 {
		return nil, fmt.Errorf("there is no %s in %s or in the folders directly within it", modelFile, dir)
	}
	return found, nil
}

// exists counts a broken link too, so that such a case fails instead of being left out.
func (c Case) exists() bool {
	_, err := os.Lstat(c.Model())
	return err == nil
}

type numbered struct {
	number int
	path   string
}

// listNumbered returns the entries of dir whose name is a number between prefix and suffix, in numeric order.
func listNumbered(dir, prefix, suffix string) ([]numbered, error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	var found []numbered
	for _, entry := range entries {
		rest, hasPrefix := strings.CutPrefix(entry.Name(), prefix)
		digits, hasSuffix := strings.CutSuffix(rest, suffix)
		if n, err := strconv.Atoi(digits); hasPrefix && hasSuffix && err == nil && n >= 0 {
			found = append(found, numbered{n, filepath.Join(dir, entry.Name())})
		}
	}
	slices.SortStableFunc(found, func(a, b numbered) int { return cmp.Compare(a.number, b.number) })
	return found, nil
}
