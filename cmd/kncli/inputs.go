package main

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kn/kn"
	"github.com/kn/kn/internal/verify/cases"
	"github.com/kn/kn/tensorio"
)

// inputFlags say what feeds a model.
type inputFlags struct {
	named   []string // each is NAME=FILE or NAME=VALUE
	dataSet string
	sizes   sizeFlag
	cast    bool
	csv     []string
	columns []string
	image   imageFlags
}

var csvHints = []tensorio.Hint{
	tensorio.Header, tensorio.NoHeader, tensorio.Index, tensorio.NoIndex, tensorio.DecimalComma, tensorio.DecimalPoint,
}

func (f *inputFlags) addTo(command *cobra.Command) {
	f.sizes = sizeFlag{}
	flags := command.Flags()
	flags.StringArrayVarP(&f.named, "input", "i", nil,
		"feed an input, as `NAME=FILE` or NAME=VALUE; may be repeated")
	flags.StringVar(&f.dataSet, "data", "", "feed the files input_K.pb in `DIR`; other inputs override them")
	flags.Var(f.sizes, "dim", "set a symbolic size of an image or of a made-up input; may be repeated")
	flags.BoolVar(&f.cast, "cast", false, "convert files to their inputs' types, if no value is lost")
	flags.StringSliceVar(&f.csv, "csv", nil, "give a CSV hint: a `HINT` is one of "+joined(csvHints))
	flags.StringSliceVar(&f.columns, "columns", nil, "make a table's columns with these `NAMES` the input, in this order")
	completeWith(command, "columns", cobra.NoFileCompletions)
	completeWith(command, "input", completeInput)
	completeWith(command, "data", folders)
	completeWith(command, "dim", completeSize)
	completeWith(command, "csv", oneOf(converted[string](csvHints)...))
	f.image.addTo(command)
}

func (f *inputFlags) check() error {
	for _, flag := range f.named {
		if name, source, _ := strings.Cut(flag, "="); name == "" || source == "" {
			return fmt.Errorf("-i %q is not of the form NAME=FILE or NAME=VALUE", flag)
		}
	}
	for _, hint := range f.csv {
		if !slices.Contains(csvHints, tensorio.Hint(hint)) {
			return fmt.Errorf("--csv %q is not one of %s", hint, joined(csvHints))
		}
	}
	return f.image.check()
}

// read returns the tensors that the flags and the arguments give. The run is what refuses missing ones.
func (f *inputFlags) read(command *cobra.Command, ports, optional []kn.Port, arguments ...string) (kn.Tensors, error) {
	if _, _, err := cases.SettleSymbols(nil, ports, f.sizes); err != nil {
		return nil, fmt.Errorf("--dim: %w", err)
	}
	feeding := &feeder{inputFlags: f, command: command, required: ports, optional: optional, inputs: kn.Tensors{}}
	for _, flag := range f.named {
		if err := feeding.addNamed(splitInput(flag, cases.Names(feeding.ports()))); err != nil {
			return nil, err
		}
	}
	feeding.byFlag = maps.Clone(feeding.inputs)
	for _, argument := range arguments {
		if err := feeding.addArgument(argument); err != nil {
			return nil, err
		}
	}
	if f.dataSet != "" {
		if err := feeding.addDataSet(); err != nil {
			return nil, err
		}
	}
	if len(f.columns) > 0 && !feeding.usedColumns {
		return nil, errors.New("--columns needs a CSV file, and one input that is left for it")
	}
	if err := f.image.checkUsed(command); err != nil {
		return nil, err
	}
	if _, _, err := cases.SettleSymbols(feeding.inputs, ports, f.sizes); err != nil {
		return nil, fmt.Errorf("--dim: %w", err)
	}
	return feeding.inputs, nil
}

// explain adds, to the error of a run, the flags that may help.
func (f *inputFlags) explain(err error, ports []kn.Port, inputs kn.Tensors) error {
	missing := slices.DeleteFunc(cases.Names(cases.WithItems(ports, inputs)), func(name string) bool { return inputs[name] != nil })
	switch {
	case len(missing) > 0 && len(ports) == 1:
		return fmt.Errorf("%w\nGive an image, a tensor file or a value after the model", err)
	case len(missing) > 0:
		return fmt.Errorf("%w\nFeed %q, each with -i NAME=FILE or -i NAME=VALUE", err, missing)
	case len(f.image.openSides) > 0:
		return fmt.Errorf("%w\nIf the model needs an image of another size, give %s",
			err, strings.Join(f.image.openSides, " "))
	}
	return err
}

// splitInput splits NAME=FILE. Either part may hold an equals sign, so the longest of the model's names decides.
func splitInput(flag string, names []string) (name, source string) {
	name, source, _ = strings.Cut(flag, "=")
	for _, known := range names {
		if rest, ok := strings.CutPrefix(flag, known+"="); ok && len(known) > len(name) {
			name, source = known, rest
		}
	}
	return name, source
}

// A sizeFlag gathers the values of --dim.
type sizeFlag map[string]int

func (sizeFlag) String() string { return "" }

func (sizeFlag) Type() string { return "NAME=N" }

func (f sizeFlag) Set(text string) error {
	split := strings.LastIndex(text, "=")
	n, err := strconv.Atoi(text[split+1:])
	if split < 1 || err != nil || n < 0 {
		return errors.New("it must be NAME=N, where N is a whole number")
	}
	name := text[:split]
	if _, taken := f[name]; taken {
		return fmt.Errorf("%s is given twice", name)
	}
	f[name] = n
	return nil
}

func converted[To, From ~string](words []From) []To {
	result := make([]To, len(words))
	for i, word := range words {
		result[i] = To(word)
	}
	return result
}

func joined[Word ~string](words []Word) string { return strings.Join(converted[string](words), ", ") }
