package main

import (
	"encoding/json"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/kn/kn/bulk"
	"github.com/kn/kn/internal/testing/bulktest"
	"github.com/kn/kn/internal/testing/texttest"
)

func putTable(t *testing.T, name, contents string) {
	t.Helper()
	if err := os.WriteFile(name, []byte(contents), 0o666); err != nil {
		t.Fatal(err)
	}
}

func joinedParts(t *testing.T, folder string) string {
	t.Helper()
	var all strings.Builder
	names, _ := filepath.Glob(filepath.Join(folder, "part-*"))
	for _, name := range names {
		contents, err := os.ReadFile(name)
		if err != nil {
			t.Fatal(err)
		}
		all.Write(contents)
	}
	return all.String()
}

func TestBulkGivesWhatRunDoes(t *testing.T) {
	bulktest.Enter(t)
	putTable(t, "a.csv", "a;b;c;d\n0,1;2;3;x\n4;5e-3;−6;y\n")
	succeed(t, words("bulk matrix.onnx a.csv --columns c,a,b --keep= --format csv -o out")...)
	if got, want := joinedParts(t, "out"), succeed(t, words("run matrix.onnx a.csv --columns c,a,b --format csv -o -")...); got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestBulkGivesWhatEmbedDoes(t *testing.T) {
	model, texts := texttest.Embedder(t), []string{"a b c", "b", strings.Repeat("c a ", 100), "a"}
	t.Chdir(t.TempDir())
	putTable(t, "a.csv", "body\n"+strings.Join(texts, "\n"))
	line := []string{"bulk", model, "a.csv", "--text", "body", "--format", "jsonl", "-o", "out"}
	if r := kncli(t.Context(), line...); !strings.Contains(r.stderr, `row 3 (line 4), column "body"`) || !strings.Contains(r.stderr, "--truncate") {
		t.Errorf("a text that is too long gave %+v", r)
	}
	succeed(t, append(line, "--truncate")...)
	rows := json.NewDecoder(strings.NewReader(joinedParts(t, "out")))
	for _, text := range texts {
		var got, want struct{ Embedding []float64 }
		_ = json.Unmarshal([]byte(succeed(t, "embed", model, "--truncate", text)), &want)
		if err := rows.Decode(&got); err != nil || len(got.Embedding) != texttest.Width {
			t.Fatal(got, err)
		}
		for i, x := range got.Embedding {
			if math.Abs(x-want.Embedding[i]) > 1e-5 {
				t.Fatalf("%q gave %v, want %v", text, got, want)
			}
		}
	}
}

func TestBulkWithOtherTextModels(t *testing.T) {
	classifier, reranker := texttest.Classifier(t), texttest.Reranker(t)
	t.Chdir(t.TempDir())
	putTable(t, "a.csv", "body\na b\n")
	for header, flags := range map[string][]string{
		"body,label,probabilities.cold,probabilities.mild,probabilities.hot\na b,": {classifier},
		"body,score\na b,": {reranker, "--query", "a"},
	} {
		folder := t.TempDir()
		succeed(t, append(append([]string{"bulk"}, flags...), "a.csv", "--text", "body", "--format", "csv", "-o", folder)...)
		if got := joinedParts(t, folder); !strings.HasPrefix(got, header) {
			t.Errorf("got %q, want %q first", got, header)
		}
	}
	if r := kncli(t.Context(), "bulk", classifier, "a.csv", "-o", "out"); !strings.Contains(r.stderr, "--text") {
		t.Errorf("with no --text, got %+v", r)
	}
}

func TestBulkRefusals(t *testing.T) {
	bulktest.Enter(t)
	for line, want := range map[string]string{
		"-o out": "give an INPUT", "a.csv": "-o DIR", "a.csv -o -": "a stream goes", "- -o out": "a stream goes",
		"- -o - --format csv": "not for a stream", "a.csv -o out --format xml": "not one of",
		"a.csv -o out --part-rows 0": "at least 1", "a.csv -o out --text=": "--text is empty",
	} {
		if r := kncli(t.Context(), words("bulk matrix.onnx "+line)...); r.status != statusBadUsage || !strings.Contains(r.stderr, want) {
			t.Errorf("%s gave %+v", line, r)
		}
	}
}

func TestTheBarLeavesEarlierRowsOutOfTheRate(t *testing.T) {
	got := describeRows(bulk.Progress{Done: 500_000, Earlier: 480_000, Total: 1_000_000}, 4*time.Second)
	if want := "[########--------] 50%, 500,000 rows, 5,000/s, 1m40s left"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
