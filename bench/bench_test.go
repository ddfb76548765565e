package main

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kn/kn"
	"github.com/kn/kn/internal/testing/casetest"
	"github.com/kn/kn/internal/testing/needs"
)

func TestMain(m *testing.M) {
	if os.Getenv(jobVariable) != "" {
		main()
	}
	os.Exit(m.Run())
}

func bench(args ...string) (status int, stdout, stderr string) {
	var out, complaints strings.Builder
	status = execute(args, &out, &complaints)
	return status, out.String(), complaints.String()
}

// twoCases returns a folder with the cases "first" and "second".
func twoCases(t *testing.T) string {
	if os.Getenv(libraryVariable) == "" {
		needs.Missing(t, "ONNX Runtime", "export "+libraryVariable+"=$(bench/install-ort)")
	}
	dir := t.TempDir()
	casetest.Write(t, filepath.Join(dir, "first"), casetest.Difference, casetest.Negated)
	casetest.Write(t, filepath.Join(dir, "second"), casetest.Negated)
	return dir
}

func TestBothEnginesRun(t *testing.T) {
	chart := filepath.Join(t.TempDir(), "chart.svg")
	status, stdout, stderr := bench("-time", "0", twoCases(t), "-rounds", "2",
		"-threads", "2", "-cases", "first", "-footprint", "-chart", chart)
	if svg, err := os.ReadFile(chart); err != nil || !strings.Contains(string(svg), ">first</text>") {
		t.Errorf("the chart is %s: %v", svg, err)
	}
	tenFigures := regexp.MustCompile(`(?m)^\| first +\|( +\d[\d.]*(ns|µs|ms|s|%)? \|){10}$`)
	if status != 0 || !tenFigures.MatchString(stdout) || strings.Contains(stdout, "second") {
		t.Errorf("got status %d\n%s%s", status, stdout, stderr)
	}
}

func TestSweep(t *testing.T) {
	status, stdout, stderr := bench(twoCases(t), "-time", "0", "-rounds", "1", "-cases", "first", "-grow", "batch")
	if status != 0 || !regexp.MustCompile(`^first, [2-9] steps: kn .*, ORT .*binding`).MatchString(stdout) {
		t.Errorf("got status %d\n%s%s", status, stdout, stderr)
	}
}

type idleSession struct{}

func (idleSession) Run() error   { return nil }
func (idleSession) Close() error { return nil }

func TestAWrongEngineIsNotTimed(t *testing.T) {
	dir, honest := twoCases(t), engines[ofKN]
	defer func() { engines[ofKN] = honest }()
	engines[ofKN].open = func(j job, inputs, outputs kn.Tensors) (session, error) {
		if len(outputs) == 1 {
			return idleSession{}, nil
		}
		return honest.open(j, inputs, outputs)
	}
	status, stdout, stderr := bench(dir, "-time", "0")
	if status != 1 || !strings.Contains(stderr, "second: kn disagrees with ORT") ||
		!strings.Contains(stdout, "failed") || !strings.Contains(stdout, "geometric mean of 1") {
		t.Errorf("got status %d\n%s%s", status, stdout, stderr)
	}
}

func TestRefusals(t *testing.T) {
	dir := string(casetest.Write(t, t.TempDir(), casetest.Negated))
	for _, c := range []struct {
		args   []string
		status int
		report string
	}{
		{nil, 2, "Usage"},
		{[]string{dir, "-threads", "0"}, 2, "1 or more"},
		{[]string{dir, "-cases", "third"}, 1, `no case named "third"`},
	} {
		status, stdout, stderr := bench(c.args...)
		if status != c.status || stdout != "" || !strings.Contains(stderr, c.report) {
			t.Errorf("%q: got status %d, %q and %q", c.args, status, stdout, stderr)
		}
	}
}

func TestTableFigures(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var text strings.Builder
		table := newTable(&text, settings{threads: 2}, "")
		for name, times := range map[string][]time.Duration{"ahead": {ofKN: 10, ofORT: 80}, "behind": {ofKN: 40, ofORT: 20}} {
			r := &result{allocations: 3, operations: 2 * peakRows * peakFloats}
			if err := r.peak.Repeat(0, func() error { time.Sleep(8 * time.Nanosecond); return nil }); err != nil {
				t.Fatal(err)
			}
			for i, d := range times {
				if err := r.times[i].Repeat(0, func() error { time.Sleep(d); return nil }); err != nil {
					t.Fatal(err)
				}
			}
			table.add(name, r)
		}
		table.finish()
		got := strings.ReplaceAll(text.String(), " ", "")
		for _, want := range []string{"|ahead|10ns|80ns|8.00|8.00|40%|3|", "|behind|40ns|20ns|0.50|0.50|10%|3|", "of2|||2.00|2.00||"} {
			if !strings.Contains(got, want) {
				t.Errorf("%s is not in\n%s", want, &text)
			}
		}
	})
}
