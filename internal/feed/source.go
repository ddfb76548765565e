package feed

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
	"strconv"
	"strings"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/imageio"
	"github.com/kn/kn/internal/atomicfile"
	"github.com/kn/kn/internal/core/filekind"
	"github.com/kn/kn/limits"
	"github.com/kn/kn/tensor"
	"github.com/kn/kn/tensorio"
)

// A Source is what a file or a typed value holds: an image, or else tensors by name.
type Source struct {
	// Name is for messages.
	Name    string
	Image   *imageio.Image
	Tensors map[string]*tensor.Tensor
	Format  tensorio.Format
}

// ImageExtensions are those of the images that can be read.
var ImageExtensions = []string{"png", "jpg", "jpeg"}

// Wanted is what the model's inputs say of how text is to be read.
type Wanted struct {
	Types map[string]dtype.Type
	// Type and Columns are for a file of one tensor, unless Types has its name. They may be 0.
	Type    dtype.Type
	Columns int
	// Named, unless nil, are the columns to take from a table by its header.
	Named []tensorio.Column
}

// Load reads a value as it is typed, "-" for stdin, or else the file of that name.
func Load(argument string, stdin io.Reader, bounds limits.Set, wanted Wanted, hints []tensorio.Hint) (*Source, error) {
	options := []tensorio.Option{
		tensorio.WithLimits(bounds), tensorio.WithTypes(wanted.Types),
		tensorio.WithColumns(wanted.Columns), tensorio.WithNamedColumns(wanted.Named...), tensorio.WithCSV(hints...),
	}
	source, err := load(argument, stdin, bounds, append(options, tensorio.WithType(wanted.Type)))
	// How many tensors there are is known only afterwards, and among several, those that are not wanted need not fit.
	isSpent := argument == "-" || atomicfile.IsStream(argument)
	if err != nil && source != nil && source.Format == tensorio.JSON && wanted.Type != 0 && !isSpent {
		if several, err := load(argument, stdin, bounds, options); err == nil && len(several.Tensors) > 1 {
			return several, nil
		}
	}
	return source, err
}

func load(argument string, stdin io.Reader, bounds limits.Set, options []tensorio.Option) (*Source, error) {
	source := &Source{Name: argument}
	var err error
	if source.Format, _ = tensorio.FormatOf(argument); source.Format != "" {
		source.Tensors, err = tensorio.ReadAllFile(argument, options...)
		return source, err
	}

	extension := strings.ToLower(strings.TrimPrefix(filepath.Ext(argument), "."))
	isImage := slices.Contains(ImageExtensions, extension)
	switch text, isValue := asJSON(argument); {
	case argument == "-":
		source.Name = "stdin"
		err = source.readAny(stdin, bounds, options)
	case isValue && !strings.Contains(text, `"`) && strings.Count(text, "[") > strings.Count(text, "]"):
		return nil, fmt.Errorf("the value %s lacks a closing bracket: put it in quotes if it has spaces", argument)
	case isValue && !isImage:
		source.Name, source.Format = "the value", tensorio.JSON
		source.Tensors, err = tensorio.ReadAll(strings.NewReader(text), tensorio.JSON, options...)
	default:
		var file *os.File
		if file, err = os.Open(argument); errors.Is(err, fs.ErrNotExist) && extension == "" {
			return nil, fmt.Errorf("%w; nor is it a value such as 16000, true or [[1,2],[3,4]]", err)
		} else if err != nil {
			return nil, err
		}
		defer file.Close()
		if isImage {
			source.Image, err = imageio.Decode(file, imageio.WithLimits(bounds))
		} else {
			err = source.readAny(file, bounds, options)
		}
	}
	if _, hasPath := errors.AsType[*fs.PathError](err); err != nil && !hasPath {
		err = fmt.Errorf("%s: %w", source.Name, err)
	}
	return source, err
}

// asJSON reports whether an argument is a value and not a file, and returns it as JSON.
func asJSON(argument string) (text string, isValue bool) {
	text = strings.TrimSpace(argument)
	if text != "" && strings.IndexByte(`[{"`, text[0]) >= 0 {
		_, err := os.Lstat(argument)
		return text, err != nil
	}
	if lower := strings.ToLower(text); lower == "true" || lower == "false" {
		return lower, true
	}
	_, err := strconv.ParseFloat(text, 64)
	return text, !errors.Is(err, strconv.ErrSyntax)
}

// readAny goes by the contents, as a pipe has no extension and can be read only once.
func (s *Source) readAny(r io.Reader, bounds limits.Set, options []tensorio.Option) error {
	buffered := bufio.NewReader(r)
	kind, err := filekind.Peek(buffered)
	switch {
	case err != nil:
	case kind.Holds == filekind.Image:
		s.Image, err = imageio.Decode(buffered, imageio.WithLimits(bounds))
	default:
		s.Format = tensorio.Format(kind.Format)
		s.Tensors, err = tensorio.ReadAll(buffered, s.Format, options...)
	}
	return err
}

// Pick returns the tensor of that name, or else the only one.
func (s *Source) Pick(name string) (*tensor.Tensor, error) {
	names := slices.Sorted(maps.Keys(s.Tensors))
	switch {
	case s.Tensors[name] != nil:
		return s.Tensors[name], nil
	case len(names) == 1:
		return s.Tensors[names[0]], nil
	case len(names) == 0:
		return nil, fmt.Errorf("%s holds no tensor", s.Name)
	}
	return nil, fmt.Errorf("%s holds no tensor of that name, but %q", s.Name, names)
}
