package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/spf13/cobra"

	"github.com/kn/kn/internal/testing/hubtest"
	"github.com/kn/kn/internal/testing/texttest"
)

func startHub(t *testing.T) *hubtest.Hub {
	h := hubtest.New(t)
	model, data := hubtest.Model(7.5, "model.data")
	h.Commit("acme/net", "main", hubtest.Files{
		"onnx/model.onnx": model, "onnx/model.data": data, "onnx/model_q4.onnx": model, "tokenizer.json": []byte("{}"),
	})
	return h
}

func TestCommandsTakeHubNames(t *testing.T) {
	h := startHub(t)
	for line, want := range map[string]string{
		"run hf://acme/net":                         "7.5",
		"inspect hf://acme/net":                     "f32[4096]",
		"test hf://acme/net --backend cpu":          "1 of 1 passed",
		"bench hf://acme/net --time 1ms --json":     "{",
		"profile hf://acme/net --runs 1":            "copy f32[4096]",
		"run hf://acme/net@main/onnx/model_q4.onnx": "7.5",
	} {
		h.EmptyCache(t)
		r := kncli(t.Context(), strings.Fields(line)...)
		if r.status != statusDone || !strings.Contains(r.stdout, want) ||
			strings.Count(r.stderr, "kncli: downloading onnx/model.data (16 kB)\n") != 1 {
			t.Errorf("%s: got %+v", line, r)
		}
		isChosen := strings.HasSuffix(line, ".onnx")
		if strings.Contains(r.stderr, "as in hf://acme/net/onnx/model_q4.onnx") == isChosen {
			t.Errorf("%s: the other model is to be offered only if none was named, but got %q", line, r.stderr)
		}
	}
	if r := kncli(t.Context(), "run", "hf://acme/net/onnx/model_q4.onnx"); r.status != statusDone || r.stderr != "" {
		t.Errorf("a cached model gave %+v", r)
	}
}

func TestTextModelsFromTheHub(t *testing.T) {
	h := hubtest.New(t)
	for line, folder := range map[string]string{
		"embed MODEL hello": texttest.Embedder(t),
		"generate MODEL hello --temperature 0 --max-tokens 8": texttest.Generator(t),
	} {
		h.Commit("acme/text", "main", hubtest.FilesIn(t, folder))
		args := strings.Fields(line)
		args[1] = folder
		want := succeed(t, args...)
		args[1] = "hf://acme/text"
		if got := succeed(t, args...); got != want || got == "" {
			t.Errorf("%s: got %q, but the folder gives %q", line, got, want)
		}
	}
	h.EmptyCache(t)
	h.Commit("acme/text", "main", hubtest.FilesIn(t, texttest.Generator(t)))
	succeed(t, "bench", "hf://acme/text", "--prompt-tokens", "2", "--new-tokens", "2")
}

func TestHubRefusals(t *testing.T) {
	startHub(t)
	for _, c := range []struct {
		line   string
		status int
		report string
	}{
		{"run hf://acme", statusFailed, "hf://OWNER/NAME"},
		{"run hf://acme/absent", statusFailed, "hf://acme/absent: there is no such repository"},
		{"run hf://acme/net --max-file-size 1kB", statusFailed, "the limit on a file is 1000; --max-file-size raises"},
		{"hf://acme/net", statusBadUsage, "as in: kncli run hf://acme/net"},
		{"run hf://acme/net hf://acme/net", statusBadUsage, "give one MODEL"},
	} {
		r := kncli(t.Context(), strings.Fields(c.line)...)
		if r.status != c.status || r.stdout != "" || !strings.Contains(r.stderr, c.report) {
			t.Errorf("%s: got %+v, want status %d and %q", c.line, r, c.status, c.report)
		}
	}
}

func TestOnlyAHubNameReachesTheHub(t *testing.T) {
	h := startHub(t)
	enterCase(t)
	succeed(t, words("run MODEL --data DATA")...)
	succeed(t, cobra.ShellCompRequestCmd, "run", "hf://acme/net", "-i", "")
	if r := kncli(t.Context(), "run", "acme/net"); r.status != statusFailed {
		t.Errorf("a path that does not exist gave %+v", r)
	}
	if requests := h.Requests(); len(requests) > 0 {
		t.Errorf("the hub got %v", requests)
	}
}

func TestLocateTokenizer(t *testing.T) {
	startHub(t)
	var stderr strings.Builder
	command := &cobra.Command{}
	command.SetErr(&stderr)
	command.SetContext(newProgram(nil, nil, &stderr).into(t.Context()))
	folder, err := locateTokenizer(command, "hf://acme/net")
	if err != nil {
		t.Fatal(err)
	}
	if entries, _ := os.ReadDir(folder); len(entries) != 1 || entries[0].Name() != "tokenizer.json" {
		t.Errorf("%s holds %v", folder, entries)
	}
	local := filepath.Join("some", "folder")
	if got, err := locateTokenizer(command, local); got != local || err != nil {
		t.Errorf("a path became %q, %v", got, err)
	}
}
