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

// Ports returns ports of tensors that have only a name.
func Ports(names ...string) []kn.Port {
	ports := make([]kn.Port, len(names))
	for i, name := range names {
		ports[i].Name = name
	}
	return ports
}

// ReadInputs reads the files input_K.pb of a data set. A tensor goes by its own name if an input has that, and
// otherwise by K. An input without a file is left out. Optional inputs go only by name, and containers only by K.
func ReadInputs(dataSet string, ports, optional []kn.Port, options ...tensorio.Option) (kn.Tensors, error) {
	tensors, _, err := read(dataSet, "input", ports, Names(optional), options)
	return tensors, err
}

// ReadOutputs is like [ReadInputs] for the files output_K.pb, but every output must have one.
func ReadOutputs(dataSet string, ports []kn.Port, options ...tensorio.Option) (kn.Tensors, error) {
	tensors, sources, err := read(dataSet, "output", ports, nil, options)
	if err != nil {
		return nil, err
	}
	for _, port := range ports {
		if sources[port.Name] == "" {
			return nil, fmt.Errorf("%s holds no file for output %q", dataSet, port.Name)
		}
	}
	return tensors, nil
}

// read also returns the file of each port.
func read(
	dataSet, role string, ports []kn.Port, optional []string, options []tensorio.Option,
) (tensors kn.Tensors, sources map[string]string, err error) {
	files, err := listNumbered(dataSet, role+"_", ".pb")
	if err != nil {
		return nil, nil, err
	}
	names := Names(ports)
	if len(files) == 0 && len(names) > 0 {
		return nil, nil, fmt.Errorf("%s holds no file named %s_K.pb", dataSet, role)
	}
	tensors, sources = kn.Tensors{}, map[string]string{}
	for _, file := range files {
		if file.number < len(ports) && IsContainer(ports[file.number]) {
			if err := readItems(file.path, ports[file.number], tensors, options); err != nil {
				return nil, nil, err
			}
			sources[names[file.number]] = file.path
			continue
		}
		t, name, err := tensorio.ReadFile(file.path, options...)
		if err != nil {
			return nil, nil, err
		}
		if !slices.Contains(names, name) && !slices.Contains(optional, name) {
			if file.number >= len(names) {
				return nil, nil, fmt.Errorf("%s fits no %s by name or by position: the model's are %q", file.path, role, names)
			}
			name = names[file.number]
		}
		if earlier, taken := sources[name]; taken {
			return nil, nil, fmt.Errorf("%s and %s are both for %s %q", earlier, file.path, role, name)
		}
		tensors[name], sources[name] = t, file.path
	}
	return tensors, sources, nil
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
