package main

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kn/kn"
	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/core/printable"
	"github.com/kn/kn/internal/exec/variant"
	"github.com/kn/kn/internal/feed"
	"github.com/kn/kn/internal/verify/cases"
	"github.com/kn/kn/shape"
	"github.com/kn/kn/tensor"
	"github.com/kn/kn/tensorio"
)

// A feeder decides which input each file or value is for, and says on stderr whatever it changes.
type feeder struct {
	*inputFlags
	command *cobra.Command
	// An optional input is fed only by its name.
	required, optional []kn.Port
	inputs             kn.Tensors
	byFlag             kn.Tensors // those from -i, which override files of several tensors
	usedColumns        bool
}

func (f *feeder) ports() []kn.Port { return slices.Concat(f.required, f.optional) }

func (f *feeder) choices() string {
	return variant.ListNames(cases.Names(f.required), cases.Names(f.optional))
}

func (f *feeder) port(name string) (port kn.Port, found bool) {
	for _, port := range f.ports() {
		if port.Name == name {
			return port, true
		}
		if index, isItem := strings.CutPrefix(name, port.Name+"["); isItem && port.IsSequence {
			i, _ := strconv.Atoi(strings.TrimSuffix(index, "]")) // the comparison below refuses what is no number
			if port.Item(i) == name {
				return cases.ItemPort(port, i), true
			}
		}
	}
	return kn.Port{}, false
}

func (f *feeder) unfed(ports []kn.Port) []kn.Port {
	return slices.DeleteFunc(slices.Clone(ports), func(port kn.Port) bool { return f.inputs[port.Item(0)] != nil })
}

func (f *feeder) note(port kn.Port, format string, args ...any) {
	f.command.PrintErrf("%s: %s\n", printable.Text(port.Name), printable.Line(fmt.Sprintf(format, args...)))
}

func (f *feeder) load(argument string, wanted feed.Wanted) (*feed.Source, error) {
	defer working(f.command, "reading %s", argument)()
	source, err := feed.Load(argument, f.command.InOrStdin(), limitsOf(f.command), wanted, converted[tensorio.Hint](f.csv))
	if errors.Is(err, tensorio.ErrNeedsHint) {
		err = fmt.Errorf("%w (with --csv)", err)
	}
	return source, err
}

// addNamed serves -i.
func (f *feeder) addNamed(name, argument string) error {
	port, found := f.port(name)
	if !found {
		return fmt.Errorf("unknown input %q: the inputs are %s", name, f.choices())
	}
	alone := []kn.Port{port}
	named := f.namedColumns(alone)
	source, err := f.load(inHome(argument), feed.Wanted{
		Types: map[string]dtype.Type{name: port.DType}, Type: port.DType, Columns: feed.Columns(port.Shape), Named: named,
	})
	if err != nil {
		return fmt.Errorf("input %q: %w", name, err)
	}
	if named != nil && source.Format == tensorio.CSV {
		return f.addColumns(alone, source)
	}
	return f.add(port, source)
}

// inHome expands the ~ of NAME=~/FILE, which zsh leaves alone, as does bash if NAME is like input.1.
func inHome(path string) string {
	rest, found := strings.CutPrefix(path, "~/")
	if home, err := os.UserHomeDir(); found && err == nil {
		return filepath.Join(home, rest)
	}
	return path
}

// addArgument serves a file or a value that comes with no name.
func (f *feeder) addArgument(argument string) error {
	unfed, wanted := f.unfed(f.required), feed.Wanted{Types: map[string]dtype.Type{}}
	for _, port := range f.ports() {
		wanted.Types[port.Name] = port.DType
	}
	if len(unfed) == 1 {
		wanted.Type, wanted.Columns = unfed[0].DType, feed.Columns(unfed[0].Shape)
	}
	wanted.Named = f.namedColumns(unfed)
	source, err := f.load(argument, wanted)
	if strings.Contains(argument, "=") && errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("there is no file %s: if that is NAME=FILE or NAME=VALUE, put -i before it", argument)
	} else if err != nil {
		return err
	}

	names := slices.Sorted(maps.Keys(source.Tensors))
	spare := slices.DeleteFunc(slices.Clone(names), func(name string) bool { _, found := f.port(name); return found })
	switch {
	case wanted.Named != nil && source.Format == tensorio.CSV:
		return f.addColumns(unfed, source)
	case len(spare) < len(names):
		return f.addByName(source, spare)
	case len(names) > 1:
		return fmt.Errorf("%s holds %q, but the inputs are %s", source.Name, names, f.choices())
	case len(unfed) == 0 && source.Format.IsText() && len(f.image.mean)+len(f.image.std) > 0:
		return fmt.Errorf("no input is left for %s: put commas between the numbers of --mean and --std", argument)
	case len(unfed) == 0:
		return fmt.Errorf("no input is left for %s: the model has %d, and a run takes one file or value for each",
			argument, len(f.required))
	case len(unfed) > 1:
		return fmt.Errorf("%s could be for any of the inputs %q: say which with -i NAME=%s",
			source.Name, cases.Names(unfed), argument)
	}
	return f.add(cases.ItemPort(unfed[0], 0), source)
}

func (f *feeder) addByName(source *feed.Source, spare []string) error {
	if len(spare) > 0 {
		f.command.PrintErrf("%s: left out %q, which the model does not take\n", printable.Line(source.Name), spare)
	}
	for _, name := range slices.Sorted(maps.Keys(source.Tensors)) {
		port, found := f.port(name)
		if !found || f.byFlag[name] != nil && len(source.Tensors) > 1 {
			continue
		}
		if err := f.add(port, source); err != nil {
			return err
		}
	}
	return nil
}

func (f *feeder) addDataSet() error {
	tensors, err := cases.ReadInputs(f.dataSet, f.required, f.optional, tensorio.WithLimits(limitsOf(f.command)))
	if err != nil {
		return err
	}
	for _, port := range f.unfed(cases.WithItems(f.ports(), tensors)) {
		if tensors[port.Name] == nil {
			continue
		}
		if err := f.add(port, &feed.Source{Name: "its file in " + f.dataSet, Tensors: tensors}); err != nil {
			return err
		}
	}
	return nil
}

func (f *feeder) add(port kn.Port, source *feed.Source) (err error) {
	if f.inputs[port.Name] != nil {
		return fmt.Errorf("input %q is given twice", port.Name)
	}
	convert := f.fitTensor
	if source.Image != nil {
		convert = f.fitImage
	}
	if f.inputs[port.Name], err = convert(port, source); err != nil {
		return fmt.Errorf("input %q: %w", port.Name, err)
	}
	return nil
}

func (f *feeder) fitTensor(port kn.Port, source *feed.Source) (*tensor.Tensor, error) {
	t, err := source.Pick(port.Name)
	if err != nil {
		return nil, err
	}
	if source.Format.IsText() {
		read := t.Dims()
		if port.AnyRank {
			port.Shape = shape.FromInts(read)
		}
		dims, err := feed.TextDims(read, port.Shape)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", source.Name, err)
		} else if !slices.Equal(dims, read) {
			t = t.Reshape(dims...)
			f.note(port, "%s is %v, and was taken as %v", source.Name, shape.FromInts(read), shape.FromInts(dims))
		} else if source.Format == tensorio.CSV {
			f.note(port, "read %s as %s", source.Name, describe(t))
		}
	}
	if t.DType() == port.DType {
		return t, nil
	}
	if t.DType() == dtype.String || port.DType == dtype.String {
		return nil, fmt.Errorf("%s is %v, but the model takes %v", source.Name, t.DType(), port.DType)
	}
	if !f.cast {
		return nil, fmt.Errorf("%s is %v, but the model takes %v: add --cast to convert it",
			source.Name, t.DType(), port.DType)
	}
	cast, rounded, err := feed.Cast(t, port.DType, boundsOf(f.command))
	switch {
	case err != nil:
		return nil, fmt.Errorf("cannot cast %s: %w", source.Name, err)
	case rounded > 0:
		f.note(port, "cast from %v to %v, which rounded %d of %d values", t.DType(), port.DType, rounded, t.Len())
	default:
		f.note(port, "cast from %v to %v", t.DType(), port.DType)
	}
	return cast, nil
}

// describe returns text such as "f32[1,3]".
func describe(t *tensor.Tensor) string {
	return fmt.Sprintf("%v%v", t.DType(), shape.FromInts(t.Dims()))
}
