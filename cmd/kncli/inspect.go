package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kn/kn"
	"github.com/kn/kn/cmd/kncli/internal/inspect"
	"github.com/kn/kn/cmd/kncli/internal/sample"
	"github.com/kn/kn/internal/atomicfile"
	"github.com/kn/kn/internal/cuda/engine"
	"github.com/kn/kn/optimizer/pipeline"
)

type inspectFlags struct {
	inputs                    inputFlags
	view, after, format, path string
	json, ptx, check          bool
}

const summaryView = "summary"

var (
	inspectViews   = append([]string{summaryView}, inspect.Views...)
	inspectFormats = []string{"text", "json", "dot", "svg"}
	// formatsByExtension are those that -o implies.
	formatsByExtension = map[string]string{".json": "json", ".dot": "dot", ".gv": "dot", ".svg": "svg"}
	// foreignExtensions promise another format, or are those of a model or its data, which text must not replace.
	foreignExtensions = []string{
		".png", ".jpg", ".jpeg", ".pdf", ".onnx", ".data", ".onnx_data", ".npy", ".npz", ".safetensors", ".pb", ".csv",
	}
)

func newInspectCommand() *cobra.Command {
	var f inspectFlags
	command := &cobra.Command{
		Use:   "inspect MODEL",
		Short: "Describe a model, and print or draw its graph",
		Long: "Show a model's inputs, outputs, operators, parameters and cost, and anything in it that is unsupported.\n" +
			"--show gives instead its graph: as in the file (onnx), in kn's own operations before and after\n" +
			"optimisation (imported, optimized), or as the CPU's kernels and buffers (plan).",
		Example: "  kncli inspect model.onnx --dim batch=8\n  kncli inspect model.onnx --json\n" +
			"  kncli inspect model.onnx --show plan\n  kncli inspect model.onnx --show optimized -o graph.svg",
		Args:              oneModel,
		ValidArgsFunction: completeModel,
		PreRunE:           func(*cobra.Command, []string) error { return cmp.Or(f.settle(), f.inputs.check()) },
		RunE:              work(f.run),
	}
	f.inputs.addTo(command)
	flags := command.Flags()
	flags.StringVar(&f.view, "show", "",
		"show this `VIEW`: "+joined(inspectViews)+" (default: summary, or onnx in a picture)")
	flags.StringVar(&f.after, "after", "", "show instead the graph after this `PASS` of the optimizer")
	flags.StringVar(&f.format, "format", "", "write this `FORMAT`: "+joined(inspectFormats)+" (default: by -o, or text)")
	flags.StringVarP(&f.path, "output-path", "o", "", "write to `FILE`")
	flags.BoolVar(&f.json, "json", false, "print the summary as one JSON object")
	flags.BoolVar(&f.ptx, "ptx", false, "print instead the PTX of each step on a GPU, which need not be present")
	flags.BoolVar(&f.check, "check", false, "exit with status 1 if kn cannot run the model")
	command.MarkFlagsMutuallyExclusive("json", "format", "ptx")
	command.MarkFlagsMutuallyExclusive("show", "after", "ptx", "check")
	completeWith(command, "show", oneOf(inspectViews...))
	completeWith(command, "after", oneOf(pipeline.Names()...))
	completeWith(command, "format", oneOf(inspectFormats...))
	return command
}

// settle fills in the view and the format that the other flags imply.
func (f *inspectFlags) settle() error {
	if f.path == toStdout {
		f.path = ""
	}
	if f.json {
		f.format = "json"
	}
	implied := formatsByExtension[strings.ToLower(filepath.Ext(f.path))]
	if f.ptx {
		f.format = "text"
	}
	f.format = cmp.Or(f.format, implied, "text")
	isPicture := f.format == "dot" || f.format == "svg"
	if isPicture {
		f.view = cmp.Or(f.view, inspect.Views[0])
	}
	switch f.view = cmp.Or(f.after, f.view, summaryView); {
	case f.after != "" && !slices.Contains(pipeline.Names(), f.after):
		return fmt.Errorf("--after %q is not one of %s", f.after, joined(pipeline.Names()))
	case f.after == "" && !slices.Contains(inspectViews, f.view):
		return fmt.Errorf("--show %q is not one of %s", f.view, joined(inspectViews))
	case !slices.Contains(inspectFormats, f.format):
		return fmt.Errorf("--format %q is not one of %s", f.format, joined(inspectFormats))
	case implied != "" && implied != f.format:
		return fmt.Errorf("-o %s contradicts the format %s", f.path, f.format)
	case slices.Contains(foreignExtensions, strings.ToLower(filepath.Ext(f.path))):
		return fmt.Errorf("inspect cannot write %s: its formats are %s", f.path, joined(inspectFormats))
	case f.view == summaryView && isPicture:
		return errors.New("the summary cannot be drawn: --show " + joined(inspect.Views) + " can")
	case f.view != summaryView && f.format == "json":
		return errors.New("only the summary can be written as JSON")
	}
	return nil
}

// sampleModel opens a model with the inputs and sizes that the flags give, and makes up the other sizes.
func sampleModel(command *cobra.Command, path string, f *inputFlags, ample bool) (*sample.Model, error) {
	defer working(command, "loading %s", path)()
	return sample.Open(path, sample.Request{
		Inputs: func(ports, optional []kn.Port) (kn.Tensors, error) { return f.read(command, ports, optional) },
		Sizes:  f.sizes, Limits: limitsOf(command), Ample: ample,
	})
}

func (f *inspectFlags) run(command *cobra.Command, args []string) error {
	if err := checkOptionalFile(f.path); err != nil {
		return err
	}
	if err := locateFirst(command, args); err != nil {
		return err
	}
	model, err := sampleModel(command, args[0], &f.inputs, false)
	if err != nil {
		return err
	}
	defer working(command, "inspecting %s", args[0])()
	deliver := func(write func(io.Writer) error) error {
		if err := command.Context().Err(); err != nil {
			return err
		} else if f.path == "" {
			return write(command.OutOrStdout())
		}
		return atomicfile.SaveFile(command.Context(), f.path, write)
	}
	if f.ptx {
		modules, err := inspect.Kernels(model, engine.Listing())
		if err != nil {
			return err
		}
		return deliver(func(w io.Writer) error {
			_, err := fmt.Fprintln(w, strings.Join(modules, "\n"))
			return err
		})
	}
	if f.view == summaryView {
		summary := inspect.Summarize(model)
		if f.check && !summary.Supported {
			summary.Err = cmp.Or(summary.Err, fmt.Errorf("kn cannot run %s\n%s", args[0], ifUnsupported))
		}
		if f.format == "json" {
			return cmp.Or(deliver(summary.WriteJSON), summary.Err)
		}
		return cmp.Or(deliver(summary.WriteText), summary.Err)
	}
	listing, err := inspect.List(model, f.view)
	switch {
	case err != nil:
		return err
	case f.format == "dot":
		return deliver(listing.Diagram().WriteDOT)
	case f.format == "svg":
		return deliver(listing.Diagram().WriteSVG)
	}
	return deliver(listing.WriteText)
}
