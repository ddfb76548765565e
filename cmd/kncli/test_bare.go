package main

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/kn/kn"
	"github.com/kn/kn/cmd/kncli/internal/crosscheck"
	"github.com/kn/kn/internal/core/printable"
	"github.com/kn/kn/internal/verify/cases"
	"github.com/kn/kn/internal/verify/diverge"
)

// targets returns every way to run a model but the reference: on the backend that --backend names, or on all.
func (t *tester) targets() (targets []diverge.Target) {
	if t.others == nil && !t.command.Flags().Changed("backend") {
		for _, name := range slices.Sorted(maps.Keys(backends)) {
			if name == t.backend.name {
				continue
			}
			if backend, err := backends[name](&t.backend); err != nil {
				t.note("%s is left out: %v", name, err)
			} else {
				t.others = append(t.others, backend)
			}
		}
	}
	for _, backend := range append([]*kn.Backend{t.chosen}, t.others...) {
		if backend.Name() != diverge.Reference.Backend.Name() {
			targets = append(targets, diverge.Target{Backend: backend})
		}
		targets = append(targets, diverge.Target{Backend: backend, Optimized: true})
	}
	return targets
}

func (t *tester) close() {
	for _, backend := range t.others {
		_ = backend.Close() // the results are out already
	}
}

func (t *tester) note(format string, args ...any) {
	if t.command.Context().Err() == nil {
		t.command.PrintErrln(printable.Line(fmt.Sprintf(format, args...)))
	}
}

func (t *tester) testBare(path string) bool {
	trial, err := t.begin(path)
	if err != nil {
		return t.report(path, err)
	}
	passed := true
	for _, on := range t.targets() {
		what := fmt.Sprintf("%s on %v", path, on)
		done := working(t.command, "running %s", what)
		allowance, err := trial.Compare(on, t.limit(t.command))
		if done(); allowance != nil {
			what += fmt.Sprintf(" (output %q is off by up to %.1e, but rounding alone moves it by %.1e)",
				allowance.Output, allowance.Differs, allowance.Moves)
		}
		if !t.report(what, err) {
			passed = false
			t.locate(path, cmp.Or(t.savePath, "DIR"), on.Backend, func() (*crosscheck.Culprit, error) {
				return trial.Locate(on, err)
			})
		}
	}
	if !passed && t.savePath == "" {
		t.note("--save-inputs DIR writes the inputs that were used")
	}
	return passed
}

// begin makes up the inputs, says which they are, and runs the reference.
func (t *tester) begin(path string) (*crosscheck.Trial, error) {
	model, err := sampleModel(t.command, path, &t.inputs, true)
	if err != nil {
		return nil, err
	}
	defer working(t.command, "running %s on ref", path)()
	trial, err := crosscheck.NewTrial(t.command.Context(), model, t.seed)
	if err != nil {
		return nil, err
	}
	names := cases.Names(model.Ports())
	for _, name := range names {
		if drawn := trial.Inputs[name]; model.Given[name] == nil {
			t.note("made up %s: %s", printable.Text(name), describe(drawn))
		}
	}
	if assumed := trial.Model.Assumptions(); assumed != "" {
		t.note("assumed %s", assumed)
	}
	if trial.Plain {
		t.note("the made-up integers are all 1, since the model refused others")
	}
	for _, name := range trial.Void() {
		t.note("output %q has no finite value, so these inputs test little: -i gives others", name)
	}
	if t.savePath != "" {
		err = cases.WriteInputs(t.command.Context(), t.savePath, names, trial.Inputs)
	}
	return trial, err
}

var plainWord = regexp.MustCompile(`^[\w./:+,=@-]+$`)

// shellWord quotes text so that it can be pasted into a shell, even if it holds control characters.
func shellWord(text string) string {
	switch {
	case plainWord.MatchString(text):
		return text
	case printable.Line(text) == text:
		return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
	}
	return "$'" + printable.Line(strings.NewReplacer(`\`, `\\`, "'", `\'`).Replace(text)) + "'"
}
