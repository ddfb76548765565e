package main

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kn/kn"
	"github.com/kn/kn/internal/cases"
	"github.com/kn/kn/tensorio"
)

// inputFlags say which files feed a model.
type inputFlags struct {
	files   []string // each is NAME=FILE
	dataSet string
}

func (f *inputFlags) addTo(command *cobra.Command) {
	command.Flags().StringArrayVarP(&f.files, "input", "i", nil,
		"feed an input from a tensor file, as `NAME=FILE`; may be repeated")
	command.Flags().StringVar(&f.dataSet, "data", "", "feed the files input_K.pb in `DIR`; -i overrides them")
}

func (f *inputFlags) check() error {
	for _, flag := range f.files {
		if name, file, _ := strings.Cut(flag, "="); name == "" || file == "" {
			return fmt.Errorf("-i %q is not of the form NAME=FILE", flag)
		}
	}
	return nil
}

// read returns the tensors given. The run is what refuses unknown or missing ones.
func (f *inputFlags) read(ports []kn.Port) (kn.Tensors, error) {
	names, inputs := cases.Names(ports), kn.Tensors{}
	if f.dataSet != "" {
		var err error
		if inputs, err = cases.ReadInputs(f.dataSet, names); err != nil {
			return nil, err
		}
	}
	given := map[string]bool{}
	for _, flag := range f.files {
		name, file := splitInput(flag, names)
		if given[name] {
			return nil, fmt.Errorf("input %q is given twice", name)
		}
		t, _, err := tensorio.ReadFile(file)
		if err != nil {
			return nil, fmt.Errorf("input %q: %w", name, err)
		}
		inputs[name], given[name] = t, true
	}
	return inputs, nil
}

// splitInput splits NAME=FILE. Either part may hold an equals sign, so the longest of the model's names decides.
func splitInput(flag string, names []string) (name, file string) {
	name, file, _ = strings.Cut(flag, "=")
	for _, known := range names {
		if rest, ok := strings.CutPrefix(flag, known+"="); ok && len(known) > len(name) {
			name, file = known, rest
		}
	}
	return name, file
}
