package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kn/kn"
	"github.com/kn/kn/internal/atomicfile"
	"github.com/kn/kn/internal/core/printable"
	"github.com/kn/kn/internal/verify/cases"
	"github.com/kn/kn/tensor"
	"github.com/kn/kn/tensorio"
)

const toStdout = "-"

// outputFlags say where a run's results go.
type outputFlags struct {
	path    string
	format  tensorio.Format
	folder  bool
	isTable bool // whether several outputs go side by side in one CSV file
}

func (f *outputFlags) addTo(command *cobra.Command) {
	command.Flags().StringVarP(&f.path, "output-path", "o", "",
		"write the outputs to `PATH`: a tensor file, a folder, or - for stdout")
	command.Flags().StringVar((*string)(&f.format), "format", "",
		"the `FORMAT` for a folder (default npy) or stdout (default json): "+joined(tensorio.Formats()))
	completeWith(command, "format", oneOf(converted[string](tensorio.Formats())...))
}

// looksLikeFile matches out.png, but not run_0.5.
var looksLikeFile = regexp.MustCompile(`[^./\\]\.[A-Za-z][A-Za-z0-9]*$`)

// check also settles the format, and whether the path is a folder.
func (f *outputFlags) check(command *cobra.Command) error {
	named := tensorio.Format(strings.ToLower(strings.TrimPrefix(filepath.Ext(f.path), ".")))
	info, err := os.Stat(f.path)
	isFolder := err == nil && info.IsDir() && f.path != toStdout
	switch {
	case f.format != "" && !slices.Contains(tensorio.Formats(), f.format):
		return fmt.Errorf("--format %q is not one of %s", f.format, joined(tensorio.Formats()))
	case f.path == "" && command.Flags().Changed("output-path"):
		return errors.New("-o is empty")
	case f.path == "" && f.format != "":
		return errors.New("--format needs -o; -o - writes to stdout")
	case f.path == "":
	case slices.Contains(tensorio.Formats(), named) && !isFolder:
		if f.format = cmp.Or(f.format, named); f.format != named {
			return fmt.Errorf("--format %s contradicts the name %s", f.format, f.path)
		}
	case f.path == toStdout || atomicfile.IsStream(f.path):
		f.format = cmp.Or(f.format, tensorio.JSON)
	case !isFolder && looksLikeFile.MatchString(f.path) && (f.format == "" || named == "txt" || named == "tsv"):
		return fmt.Errorf("-o %s: the extension is not one of %s; end the name with / if it is a folder",
			f.path, joined(tensorio.Formats()))
	default:
		f.format, f.folder = cmp.Or(f.format, tensorio.NPY), true
	}
	return nil
}

// checkPath finds, before the model is loaded, most of what would keep the results from being written.
func (f *outputFlags) checkPath() error {
	switch {
	case f.path == "" || f.path == toStdout:
		return nil
	case f.folder:
		return atomicfile.CheckFolder(f.path, nil)
	}
	return atomicfile.CheckFile(f.path)
}

// checkRoom finds the rest before the run.
func (f *outputFlags) checkRoom(ports []kn.Port) error {
	if f.path == "" {
		return nil
	}
	names := cases.Names(ports)
	f.isTable = f.format == tensorio.CSV && !f.folder && (len(ports) > 1 || len(ports) == 1 && ports[0].Labels != nil) && fitsTable(ports)
	if !f.folder && !f.isTable && !f.format.HoldsMany() && len(names) != 1 {
		return fmt.Errorf("%s holds one tensor, but the outputs are %q: choose one with --output, "+
			"or give -o a folder, or an .npz, .safetensors or .json file", f.format, names)
	}
	for _, port := range ports {
		if !port.DType.Valid() {
			continue // the first run settles it
		}
		miniature := tensor.Zeros(port.DType, slices.Repeat([]int{1}, len(port.Shape))...)
		if err := tensorio.Write(io.Discard, f.format, miniature, port.Name); err != nil {
			return fmt.Errorf("cannot write %v%v to %s: %w", port.DType, port.Shape, f.path, err)
		}
	}
	if f.folder {
		return atomicfile.CheckFolder(f.path, f.entries(names, nil))
	}
	return nil
}

// entries are numbered, so that a name from the model has no say in a path.
func (f *outputFlags) entries(names []string, outputs kn.Tensors) []atomicfile.Entry {
	entries := make([]atomicfile.Entry, len(names))
	for k, name := range names {
		entries[k] = atomicfile.Entry{
			Name:  fmt.Sprintf("output_%d.%s", k, f.format),
			Write: func(w io.Writer) error { return tensorio.Write(w, f.format, outputs[name], name) },
		}
	}
	return entries
}

func (f *outputFlags) write(command *cobra.Command, ports []kn.Port, outputs kn.Tensors) (err error) {
	names := cases.Names(ports)
	writeAll := func(w io.Writer) error {
		if f.isTable {
			return writeTable(w, ports, outputs)
		}
		return tensorio.WriteAll(w, f.format, outputs)
	}
	if f.path == toStdout {
		return writeAll(command.OutOrStdout())
	}
	defer working(command, "writing %s", f.path)()
	entries := f.entries(names, outputs)
	if f.folder {
		err = atomicfile.SaveFolder(command.Context(), f.path, entries)
	} else {
		err = atomicfile.SaveFile(command.Context(), f.path, writeAll)
	}
	if err != nil {
		return err
	}
	for k, name := range names {
		path := f.path
		if f.folder {
			path = filepath.Join(f.path, entries[k].Name)
		}
		command.PrintErrf("%s: wrote %s to %s\n", printable.Text(name), describe(outputs[name]), printable.Line(path))
	}
	return nil
}
