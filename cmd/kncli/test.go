package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/kn/kn"
	"github.com/kn/kn/cmd/kncli/internal/crosscheck"
	"github.com/kn/kn/internal/core/printable"
	"github.com/kn/kn/internal/onnx/files"
	"github.com/kn/kn/internal/verify/cases"
	"github.com/kn/kn/internal/verify/compare"
	"github.com/kn/kn/internal/verify/diverge"
	"github.com/kn/kn/tensor"
)

type testFlags struct {
	backend     backendFlags
	ofPeak      float64
	elementwise compare.Tolerance
	// The rest are for models without data sets.
	inputs   inputFlags
	seed     uint64
	savePath string
}

func newTestCommand() *cobra.Command {
	var f testFlags
	command := &cobra.Command{
		Use:   "test DIR|MODEL...",
		Short: "Compare models with their expected outputs, or backends with the reference",
		Long: "Compare models with their expected outputs. Each DIR is a case or a folder of cases. A case holds\n" +
			"model.onnx, and folders test_data_set_N with the files input_K.pb and output_K.pb.\n\n" +
			"For a MODEL, or a case with no data set, inputs that are not given are made up, and every available\n" +
			"backend is compared with ref. Either way, a failure names the first node that diverges.",
		Example: "  kncli test models/resnet18\n  kncli test onnx/backend/test/data/node --rtol 1e-3 --atol 1e-7\n" +
			"  kncli test model.onnx --dim batch=4 -i sr=16000 --save-inputs drawn",
		Args:              cobra.MinimumNArgs(1),
		ValidArgsFunction: filesLike("onnx"),
		PreRunE: func(*cobra.Command, []string) error {
			if !(min(f.ofPeak, f.elementwise.Relative, f.elementwise.Absolute) >= 0) {
				return errors.New("a tolerance must be 0 or more")
			}
			return cmp.Or(f.backend.check(), f.inputs.check())
		},
		RunE: f.backend.work(f.run),
	}
	f.backend.addTo(command)
	f.inputs.addTo(command)
	flags := command.Flags()
	flags.Float64Var(&f.ofPeak, "tolerance", 0,
		"allow this `FRACTION` of an output's largest expected magnitude (default: 1e-4 for f32)")
	flags.Float64Var(&f.elementwise.Relative, "rtol", 0, "instead, allow atol + rtol*|expected| for each element")
	flags.Float64Var(&f.elementwise.Absolute, "atol", 0, "see --rtol")
	flags.Uint64Var(&f.seed, "seed", 0, "make up other inputs and random numbers, from the seed `N`")
	flags.StringVar(&f.savePath, "save-inputs", "", "write a MODEL's inputs to `DIR`, for 'kncli run --data DIR'")
	command.MarkFlagsMutuallyExclusive("tolerance", "rtol")
	command.MarkFlagsMutuallyExclusive("tolerance", "atol")
	completeWith(command, "save-inputs", folders)
	for _, number := range []string{"tolerance", "rtol", "atol", "seed"} {
		completeWith(command, number, cobra.NoFileCompletions)
	}
	return command
}

// limit returns nil if no flag gives a tolerance.
func (f *testFlags) limit(command *cobra.Command) cases.Limit {
	switch given := command.Flags().Changed; {
	case f.ofPeak > 0:
		return cases.NearPeak(f.ofPeak)
	case given("rtol") || given("atol") || given("tolerance"):
		return func(*tensor.Tensor) compare.Tolerance { return f.elementwise }
	}
	return nil
}

// A subject is a case with data sets, or else the path of a bare model.
type subject struct {
	path   string
	isBare bool
}

func (f *testFlags) subjects(command *cobra.Command, paths []string) (all []subject, err error) {
	for _, path := range paths {
		if path, err = locateModel(command, path); err != nil {
			return nil, err
		}
		if info, err := os.Stat(path); err == nil && !info.IsDir() {
			all = append(all, subject{path, true})
			continue
		}
		found, err := cases.Find(path)
		if err != nil {
			return nil, err
		}
		for _, c := range found {
			if c.IsBare() {
				all = append(all, subject{c.Model(), true})
			} else {
				all = append(all, subject{string(c), false})
			}
		}
	}
	if f.savePath != "" && len(all) > 1 {
		return nil, fmt.Errorf("--save-inputs is for one model, not %d", len(all))
	}
	for _, s := range all {
		for _, flag := range []string{"input", "data", "dim", "seed", "save-inputs"} {
			if !s.isBare && command.Flags().Changed(flag) {
				return nil, fmt.Errorf("--%s does not apply to %s, which has its own inputs: name the model file instead",
					flag, s.path)
			}
		}
	}
	return all, nil
}

func (f *testFlags) run(command *cobra.Command, paths []string, backend *kn.Backend) error {
	all, err := f.subjects(command, paths)
	if err != nil {
		return err
	}
	t := &tester{testFlags: f, command: command, chosen: backend}
	defer t.close()
	failed := 0
	for i, s := range all {
		done, test := working(command, "testing %s (%d of %d)", s.path, i+1, len(all)), t.testCase
		if s.isBare {
			test = t.testBare
		}
		if !test(s.path) {
			failed++
		}
		if done(); command.Context().Err() != nil {
			return command.Context().Err()
		}
	}
	fmt.Fprintf(command.OutOrStdout(), "%d of %d passed\n", len(all)-failed, len(all))
	if failed > 0 {
		return fmt.Errorf("%d of %d cases failed", failed, len(all))
	}
	return nil
}

// A tester runs one test command.
type tester struct {
	*testFlags
	command *cobra.Command
	chosen  *kn.Backend
	others  []*kn.Backend // opened for the first bare model
}

// print writes a line of results, unless the command has been interrupted and so they mean nothing.
func (t *tester) print(verdict, format string, args ...any) {
	if t.command.Context().Err() == nil {
		fmt.Fprintf(t.command.OutOrStdout(), "%-4s %s\n", verdict, printable.Line(fmt.Sprintf(format, args...)))
	}
}

func (t *tester) report(what string, err error) (passed bool) {
	if named, ok := errors.AsType[*files.Error](err); ok && named.Name == what {
		err = named.Err // the line names the file already
	}
	if err != nil {
		t.print("FAIL", "%s: %v", what, withLimitHint(err))
	} else {
		t.print("ok", "%s", what)
	}
	return err == nil
}

// locate prints the node that a search finds, and a command that shows its result for the same inputs and backend.
func (t *tester) locate(model, dataSet string, on *kn.Backend, search func() (*crosscheck.Culprit, error)) {
	defer working(t.command, "looking for the first node that diverges")()
	culprit, err := search()
	if err != nil {
		t.print("", "%v", err)
		return
	}
	t.print("", "the first node that diverges is %v", culprit)
	t.print("", "to see it: kncli run %s --data %s --backend %s --output %s",
		shellWord(model), shellWord(dataSet), on.Name(), shellWord(culprit.Value))
}

func (t *tester) testCase(path string) bool {
	ctx, c, limit := t.command.Context(), cases.Case(path), t.limit(t.command)
	if limit == nil {
		limit = cases.NearPeak(0)
	}
	err := c.Check(ctx, limit, limitsOf(t.command), kn.WithBackend(t.chosen))
	if t.report(path, err) {
		return true
	}
	failure, inDataSet := errors.AsType[*cases.DataSetError](err)
	if _, isWrong := errors.AsType[*compare.WrongOutput](err); inDataSet && isWrong {
		t.locate(c.Model(), failure.Path, t.chosen, func() (*crosscheck.Culprit, error) {
			on := diverge.Target{Backend: t.chosen, Optimized: true}
			return crosscheck.Explain(ctx, c, failure, on, limit, limitsOf(t.command))
		})
	}
	return false
}
