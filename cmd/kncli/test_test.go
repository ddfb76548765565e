package main

import (
	"os"
	"strings"
	"testing"

	"github.com/kn/kn"
	"github.com/kn/kn/internal/testing/casetest"
	"github.com/kn/kn/internal/testing/divergetest"
)

func TestTest(t *testing.T) {
	enterCase(t)
	if got, want := succeed(t, "test", "."), "ok   both\nok   one\n2 of 2 passed\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	casetest.Put(t, "both/test_data_set_0", "output_0.pb", casetest.Row(4, -3.0002), "")
	for flags, want := range map[string]int{
		"": statusDone, "--tolerance 1e-5": statusFailed, "--tolerance 0": statusFailed,
		"--rtol 1e-5": statusFailed, "--rtol 1e-4": statusDone, "--atol 1e-4": statusFailed, "--atol 1e-3": statusDone,
	} {
		if r := kncli(t.Context(), words("test both "+flags)...); r.status != want {
			t.Errorf("%q: got %+v, want status %d", flags, r, want)
		}
	}
	casetest.Put(t, "both/test_data_set_0", "output_0.pb", casetest.Row(4, 3), "")
	want := result{
		statusFailed,
		`FAIL both: test_data_set_0: output "../difference": 1 of 2 elements differ; ` +
			"the worst, at [0 1], is -3 but should be 3\n" +
			`     ref does not give the expected outputs either: output "../difference": 1 of 2 elements differ; ` +
			"the worst, at [0 1], is -3 but should be 3\nok   one\n1 of 2 passed\n",
		"kncli: 1 of 2 cases failed\n",
	}
	if got := kncli(t.Context(), "test", "both", "one"); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

// plant puts a backend that negates wrongly in the place of the GPU.
func plant(t *testing.T) {
	gpu := backends["cuda"]
	t.Cleanup(func() { backends["cuda"] = gpu })
	backends["cuda"] = func(*backendFlags) (*kn.Backend, error) { return divergetest.Scaling("neg", "Neg", 2), nil }
}

func TestTestNamesTheNodeInACase(t *testing.T) {
	enterCase(t)
	plant(t)
	r := kncli(t.Context(), words("test both --backend cuda")...)
	want := `     the first node that diverges is Neg "negated\n", whose result "negated\n" is wrong: ` +
		"2 of 2 elements differ; the worst, at [0 1], is -14 but should be -7\n     to see it: kncli run "
	const flags = `--backend planted --output $'negated\n'`
	if r.status != statusFailed || !strings.Contains(r.stdout, want) || !strings.Contains(r.stdout, flags) {
		t.Errorf("got %+v", r)
	}
}

func TestTestBare(t *testing.T) {
	enterCase(t)
	plant(t)
	if err := os.RemoveAll("one/test_data_set_0"); err != nil {
		t.Fatal(err)
	}
	r := kncli(t.Context(), words("test one")...)
	if r.status != statusDone || strings.Count(r.stdout, "ok ") != 5 || !strings.Contains(r.stderr, "assumed batch=2") {
		t.Errorf("a folder without data gave %+v", r)
	}
	if got := succeed(t, words("test MODEL --backend cpu")...); strings.Count(got, "ok   both/model.onnx on cpu, ") != 2 {
		t.Errorf("got %s", got)
	}

	r = kncli(t.Context(), words("test MODEL -i a=[[3,4]] --seed 7 --save-inputs drawn")...)
	for _, want := range []string{
		"ok   both/model.onnx on cpu, optimised\n", "ok   both/model.onnx on ref, optimised\n",
		"FAIL both/model.onnx on planted, not optimised: output", "diverges is Neg", "is -8 but should be -4",
		"kncli run both/model.onnx --data drawn --backend planted --output", "0 of 1 passed",
	} {
		if r.status != statusFailed || !strings.Contains(r.stdout, want) {
			t.Errorf("%q is not in %+v", want, r)
		}
	}
	got := succeed(t, "run", "both/model.onnx", "--data", "drawn", "--output", casetest.Negated)
	if !strings.Contains(got, "[-3 -4]") {
		t.Errorf("the saved inputs give %s", got)
	}

	for line, want := range map[string]string{
		"test both --dim batch=2": "does not apply", "test MODEL one --save-inputs d": "one model",
		"test MODEL --dim width=2": `"width"`, "test DATA/input_0.pb": "not a valid ONNX model",
	} {
		if r := kncli(t.Context(), words(line)...); r.status != statusFailed || !strings.Contains(r.stdout+r.stderr, want) {
			t.Errorf("%s: got %+v, want %q", line, r, want)
		}
	}
}

func TestShellWord(t *testing.T) {
	for text, want := range map[string]string{
		"/a/b.0:1": "/a/b.0:1", "": "''", "it's $(x)": `'it'\''s $(x)'`, "a'\\\x1b": `$'a\'\\\x1b'`,
	} {
		if got := shellWord(text); got != want {
			t.Errorf("%q gives %s, want %s", text, got, want)
		}
	}
}
