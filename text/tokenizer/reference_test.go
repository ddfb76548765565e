package tokenizer

import (
	"bytes"
	"encoding/json"
	"flag"
	"os/exec"
	"path/filepath"
	"reflect"
	"strconv"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/kn/kn/internal/testing/needs"
)

var (
	referenceTexts = flag.Int("texts", 60, "how many texts TestAgainstReference tries on each tokenizer")
	referenceFiles = flag.String("files", "", "a glob of tokenizer.json files to try in place of the test's own")
)

// A referenceReport is a line from testdata/tokenize_reference.py.
type referenceReport struct {
	Name, File string
	Size       int
	Encodings  []struct {
		Texts   []string
		Options Options
		Want    *Encoding // nil for an error
	}
	Decodings []struct {
		IDs         []int
		KeepSpecial bool
		Want        string
	}
}

func TestAgainstReference(t *testing.T) {
	files, err := filepath.Glob(*referenceFiles)
	if err != nil || *referenceFiles != "" && files == nil {
		t.Fatalf("no files match %q", *referenceFiles)
	}
	var stderr strings.Builder
	arguments := append([]string{"-B", "testdata/tokenize_reference.py", strconv.Itoa(*referenceTexts)}, files...)
	python := exec.CommandContext(t.Context(), needs.Python(t), arguments...)
	python.Stderr = &stderr
	output, err := python.Output()
	if err != nil || len(output) == 0 {
		t.Fatalf("%v\n%s", err, &stderr)
	}
	for line := range bytes.Lines(output) {
		var report referenceReport
		if err := json.Unmarshal(line, &report); err != nil {
			t.Fatal(err)
		}
		t.Run(report.Name, report.check)
	}
}

func (r *referenceReport) check(t *testing.T) {
	tk := parse(t, r.File)
	if tk.Size() != r.Size {
		t.Errorf("the size is %d, want %d", tk.Size(), r.Size)
	}
	for _, c := range r.Encodings {
		for _, c.Options.Offsets = range []bool{true, false} {
			got, err := tk.encodeAll(c.Options, c.Texts...)
			if (err != nil) != (c.Want == nil) {
				t.Fatalf("%+q: got the error %v, want %v", c.Texts, err, c.Want)
			}
			if err != nil {
				continue
			}
			if !c.Options.Offsets {
				c.Want.Offsets = nil
			}
			if !reflect.DeepEqual(got, *c.Want) {
				t.Fatalf("%+q with %+v:\n got %v\nwant %v", c.Texts, c.Options, got, *c.Want)
			}
		}
	}
	for _, c := range r.Decodings {
		if got := decodeBothWays(t, tk, c.IDs, c.KeepSpecial); got != c.Want {
			t.Fatalf("%v, keeping special tokens %t:\n got %+q\nwant %+q", c.IDs, c.KeepSpecial, got, c.Want)
		}
	}
}

func parse(t testing.TB, file string) *Tokenizer {
	t.Helper()
	tk, err := Parse([]byte(file))
	if err != nil {
		t.Fatal(err)
	}
	return tk
}

// decodeBothWays returns what Decode does, and checks that a stream gives the same in whole characters.
func decodeBothWays(t *testing.T, tk *Tokenizer, ids []int, keepSpecial bool) string {
	t.Helper()
	stream := tk.NewStream(keepSpecial)
	var parts []string
	for _, id := range ids {
		parts = append(parts, stream.Add(id))
	}
	parts = append(parts, stream.Flush())
	for _, part := range parts {
		if !utf8.ValidString(part) {
			t.Fatalf("%v: the stream has split a character: %q", ids, parts)
		}
	}
	text := tk.Decode(ids, keepSpecial)
	if strings.Join(parts, "") != text {
		t.Fatalf("%v: the stream gave %q, and Decode %q", ids, parts, text)
	}
	return text
}
