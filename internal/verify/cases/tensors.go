package cases

import (
	"context"
	"fmt"
	"io"
	"slices"

	"github.com/kn/kn"
	"github.com/kn/kn/internal/atomicfile"
	"github.com/kn/kn/tensorio"
)

// Names returns the name of each port.
func Names(ports []kn.Port) []string {
	names := make([]string, len(ports))
	for i, port := range ports {
		names[i] = port.Name
	}
	return names
}

// ReadInputs reads the files input_K.pb of a data set, for a model whose inputs have the given names. A tensor goes
// by its own name if that is among them, and otherwise by K. An input without a file is left out.
// Optional inputs go only by name.
func ReadInputs(dataSet string, names, optional []string, options ...tensorio.Option) (kn.Tensors, error) {
	return read(dataSet, "input", names, optional, options...)
}

// ReadOutputs is like [ReadInputs] for the files output_K.pb, but every output must have one.
func ReadOutputs(dataSet string, names []string, options ...tensorio.Option) (kn.Tensors, error) {
	tensors, err := read(dataSet, "output", names, nil, options...)
	if err != nil {
		return nil, err
	}
	for _, name := range names {
		if tensors[name] == nil {
			return nil, fmt.Errorf("%s holds no file for output %q", dataSet, name)
		}
	}
	return tensors, nil
}

func read(dataSet, role string, names, optional []string, options ...tensorio.Option) (kn.Tensors, error) {
	files, err := listNumbered(dataSet, role+"_", ".pb")
	if err != nil {
		return nil, err
	}
	if len(files) == 0 && len(names) > 0 {
		return nil, fmt.Errorf("%s holds no file named %s_K.pb", dataSet, role)
	}
	tensors, sources := kn.Tensors{}, map[string]string{}
	for _, file := range files {
		t, name, err := tensorio.ReadFile(file.path, options...)
		if err != nil {
			return nil, err
		}
		if !slices.Contains(names, name) && !slices.Contains(optional, name) {
			if file.number >= len(names) {
				return nil, fmt.Errorf("%s fits no %s by name or by position: the model's are %q", file.path, role, names)
			}
			name = names[file.number]
		}
		if earlier, taken := sources[name]; taken {
			return nil, fmt.Errorf("%s and %s are both for %s %q", earlier, file.path, role, name)
		}
		tensors[name], sources[name] = t, file.path
	}
	return tensors, nil
}

// WriteInputs writes the named tensors, in order, to the files input_K.pb. It makes dir if need be.
// No file is put in place until all have been written.
func WriteInputs(ctx context.Context, dir string, names []string, tensors kn.Tensors) error {
	entries := make([]atomicfile.Entry, len(names))
	for k, name := range names {
		write := func(w io.Writer) error { return tensorio.Write(w, tensorio.PB, tensors[name], name) }
		entries[k] = atomicfile.Entry{Name: fmt.Sprintf("input_%d.pb", k), Write: write}
	}
	return atomicfile.SaveFolder(ctx, dir, entries)
}
