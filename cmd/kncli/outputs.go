package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kn/kn"
	"github.com/kn/kn/internal/cases"
	"github.com/kn/kn/tensorio"
)

const defaultFormat = "npy"

// outputFlags say where a run's results go.
type outputFlags struct {
	path   string
	format string
}

func formatNames() string {
	return strings.Trim(fmt.Sprint(tensorio.Formats()), "[]")
}

func isFormat(name string) bool { return slices.Contains(tensorio.Formats(), tensorio.Format(name)) }

func (f *outputFlags) addTo(command *cobra.Command) {
	command.Flags().StringVarP(&f.path, "output-path", "o", "",
		"write the outputs to `PATH`: a folder, or a tensor file if there is only one")
	command.Flags().StringVar(&f.format, "format", "",
		fmt.Sprintf("the `FORMAT` of the files in that folder: %s (default %s)", formatNames(), defaultFormat))
}

// fileFormat returns the format that the path names, or "" if it stands for a folder.
func (f *outputFlags) fileFormat() string {
	format := strings.ToLower(strings.TrimPrefix(filepath.Ext(f.path), "."))
	if info, err := os.Stat(f.path); !isFormat(format) || err == nil && info.IsDir() {
		return ""
	}
	return format
}

func (f *outputFlags) check() error {
	switch named := f.fileFormat(); {
	case f.format == "":
		f.format = defaultFormat
	case !isFormat(f.format):
		return fmt.Errorf("--format %q is not one of %s", f.format, formatNames())
	case f.path == "":
		return errors.New("--format needs -o")
	case named != "" && named != f.format:
		return fmt.Errorf("--format %s contradicts the name %s", f.format, f.path)
	}
	return nil
}

// checkRoom refuses a single file for several outputs.
func (f *outputFlags) checkRoom(names []string) error {
	if f.fileFormat() != "" && len(names) != 1 {
		return fmt.Errorf("%s can hold one tensor, but the outputs are %q: give -o a folder", f.path, names)
	}
	return nil
}

func (f *outputFlags) write(stdout io.Writer, names []string, outputs kn.Tensors) error {
	switch {
	case f.path == "":
		for _, name := range names {
			fmt.Fprintf(stdout, "%s: %v\n", printable(name), outputs[name])
		}
		return nil
	case f.fileFormat() != "":
		return tensorio.WriteFile(f.path, outputs[names[0]], names[0])
	default:
		return cases.WriteOutputs(f.path, "."+f.format, names, outputs)
	}
}

// printable quotes text from a model file if it would otherwise break a line or drive the terminal.
func printable(text string) string {
	if quoted := strconv.Quote(text); quoted[1:len(quoted)-1] != text {
		return quoted
	}
	return text
}
