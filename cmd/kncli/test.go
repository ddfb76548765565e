package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/kn/kn"
	"github.com/kn/kn/internal/cases"
	"github.com/kn/kn/internal/compare"
	"github.com/kn/kn/tensor"
)

type testFlags struct {
	backend     backendFlags
	ofPeak      float64
	elementwise compare.Tolerance
}

func newTestCommand() *cobra.Command {
	var f testFlags
	command := &cobra.Command{
		Use:   "test DIR...",
		Short: "Compare models with their expected outputs",
		Long: "Compare models with their expected outputs. Each DIR is a case or a folder of cases. A case holds\n" +
			"model.onnx, and folders test_data_set_N with the files input_K.pb and output_K.pb.",
		Example: "  kncli test models/resnet18\n  kncli test onnx/backend/test/data/node --rtol 1e-3 --atol 1e-7",
		Args:    cobra.MinimumNArgs(1),
		PreRunE: func(*cobra.Command, []string) error {
			if !(min(f.ofPeak, f.elementwise.Relative, f.elementwise.Absolute) >= 0) {
				return errors.New("a tolerance must be 0 or more")
			}
			return f.backend.check()
		},
		RunE: f.backend.work(f.run),
	}
	f.backend.addTo(command)
	flags := command.Flags()
	flags.Float64Var(&f.ofPeak, "tolerance", 0,
		"allow this `FRACTION` of an output's largest expected magnitude (default: 1e-4 for f32)")
	flags.Float64Var(&f.elementwise.Relative, "rtol", 0, "instead, allow atol + rtol*|expected| for each element")
	flags.Float64Var(&f.elementwise.Absolute, "atol", 0, "see --rtol")
	command.MarkFlagsMutuallyExclusive("tolerance", "rtol")
	command.MarkFlagsMutuallyExclusive("tolerance", "atol")
	return command
}

func (f *testFlags) limit(command *cobra.Command) cases.Limit {
	given := command.Flags().Changed
	if given("rtol") || given("atol") || given("tolerance") && f.ofPeak == 0 {
		return func(*tensor.Tensor) compare.Tolerance { return f.elementwise }
	}
	return cases.NearPeak(f.ofPeak)
}

func (f *testFlags) run(command *cobra.Command, dirs []string, backend *kn.Backend) error {
	var all []cases.Case
	for _, dir := range dirs {
		found, err := cases.Find(dir)
		if err != nil {
			return err
		}
		all = append(all, found...)
	}

	ctx, stdout, failed := command.Context(), command.OutOrStdout(), 0
	for _, c := range all {
		err := c.Check(ctx, f.limit(command), kn.WithBackend(backend))
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case err != nil:
			failed++
			fmt.Fprintf(stdout, "FAIL %s: %v\n", c, err)
		default:
			fmt.Fprintf(stdout, "ok   %s\n", c)
		}
	}
	fmt.Fprintf(stdout, "%d of %d passed\n", len(all)-failed, len(all))
	if failed > 0 {
		return fmt.Errorf("%d of %d cases failed", failed, len(all))
	}
	return nil
}
