package main

import (
	"encoding/json"
	"io"
	"math"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/kn/kn/internal/testing/texttest"
	"github.com/kn/kn/tensor"
	"github.com/kn/kn/tensorio"
	"github.com/kn/kn/text"
	"github.com/kn/kn/text/chat"
)

func withStdin(t *testing.T, stdin string, args ...string) result {
	var stdout, stderr strings.Builder
	status := newProgram(strings.NewReader(stdin), &stdout, &stderr).execute(t.Context(), args)
	return result{status, stdout.String(), stderr.String()}
}

func TestEmbed(t *testing.T) {
	folder := texttest.Embedder(t)
	embedder, err := text.OpenEmbedder(folder)
	if err != nil {
		t.Fatal(err)
	}
	defer embedder.Close()
	want, _ := embedder.Embed(t.Context(), []string{"one", "", "three words here"})
	expect := func(form string, got []float32) {
		if !slices.EqualFunc(got, slices.Concat(want.Vectors...), func(x, y float32) bool { return math.Abs(float64(x-y)) < 1e-6 }) {
			t.Errorf("%s: got %v, want %v", form, got, want.Vectors)
		}
	}
	for stdin, args := range map[string][]string{
		"": {"one", "", "three words here"}, "\ufeffone\r\n\r\nthree words here": nil, "one\r\rthree words here\r": nil,
		`{"text":"one"}` + "\n\n" + `{"text":""}` + "\n" + `{"id":3,"text":"three words here"}`: {"--jsonl"},
	} {
		var got []float32
		for line := range strings.Lines(withStdin(t, stdin, append([]string{"embed", folder}, args...)...).stdout) {
			var row struct{ Embedding []float32 }
			if err := json.Unmarshal([]byte(line), &row); err != nil {
				t.Fatal(err)
			}
			got = append(got, row.Embedding...)
		}
		expect(stdin, got)
	}
	file := filepath.Join(t.TempDir(), "vectors.npy")
	succeed(t, "embed", folder, "one", "", "three words here", "-o", file)
	matrix, _, _ := tensorio.ReadFile(file)
	values, _ := tensor.Data[float32](matrix)
	expect(file, values)

	long := "a\n" + strings.Repeat("b ", 70)
	if r := withStdin(t, long, "embed", folder); r.status == statusDone || !strings.Contains(r.stderr, "line 2: the text has 72 tokens, and the model takes 64") {
		t.Errorf("got %+v", r)
	}
	if r := withStdin(t, long, "embed", folder, "--truncate"); strings.Count(r.stdout, "\n") != 2 {
		t.Errorf("got %+v", r)
	}
}

func TestGenerate(t *testing.T) {
	folder := texttest.Generator(t)
	generator, err := text.OpenGenerator(folder)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = generator.Close() })
	reply := func(r text.Request) (all string) {
		r.Settings.MaxTokens = 6
		for token, err := range generator.Generate(t.Context(), r) {
			if err != nil {
				t.Fatal(err)
			}
			all += token.Text
		}
		return all
	}
	user := chat.Message{Role: "user", Content: "hello"}
	for flags, r := range map[string]text.Request{
		"": {Messages: []chat.Message{user}}, "--raw": {Text: "hello"},
		"--system brief":           {Messages: []chat.Message{{Role: "system", Content: "brief"}, user}},
		"--raw --top-k 9 --seed 3": {Text: "hello", Settings: text.Settings{Temperature: 1, TopK: 9, Seed: new(uint64(3))}},
	} {
		args, want := append([]string{"generate", folder, "--max-tokens", "6"}, strings.Fields(flags)...), reply(r)
		if got := withStdin(t, "hello", args...); got.stdout != want+"\n" || len(want) != 6 || !strings.Contains(got.stderr, "tokens/s") {
			t.Errorf("%s: got %+v, want %q", flags, got, want)
		}
		var report generateReport
		err := json.Unmarshal([]byte(succeed(t, append(args, "hello", "--json", "--logprobs")...)), &report)
		if err != nil || report.Text != want || len(report.IDs) != 6 || len(report.LogProbabilities) != 6 || report.End != "max_tokens" {
			t.Errorf("%s: got %+v and %v, want %q", flags, report, err, want)
		}
	}

	for _, c := range []struct{ stdin, prompt, flag string }{
		{"\ufeffa\r\nb\r\n", "a\nb", "--raw=false"}, {"\xff\xfea\x00\n\x00", "a", "--raw=false"}, {"\ufeffa\r", "a\n", "--raw"},
	} {
		args := []string{"generate", folder, "--max-tokens", "2", "--json", c.flag}
		if got, want := withStdin(t, c.stdin, args...), succeed(t, append(args, c.prompt)...); got.stdout != want {
			t.Errorf("%q: got %+v, want %s", c.stdin, got, want)
		}
	}
	for flag, words := range map[string]string{"--top-p=2": "top-p is 2", "--logprobs": "needs --json"} {
		if r := withStdin(t, "", "generate", "not-yet-opened", flag); r.status == statusDone || !strings.Contains(r.stderr, words) {
			t.Errorf("got %+v", r)
		}
	}

	var stdout strings.Builder
	command := newGenerateCommand()
	command.SetContext(t.Context())
	command.SetOut(&stdout)
	command.SetErr(io.Discard)
	d := &dialogue{&generateFlags{}, command, generator.NewConversation(), text.Request{Settings: text.Settings{MaxTokens: 6}}, true}
	err = d.converse(strings.NewReader("hello\n" + strings.Repeat("too long ", 40) + "\n\nmore\n"))
	first := reply(text.Request{Messages: []chat.Message{user}})
	second := reply(text.Request{Messages: []chat.Message{user, {Role: "assistant", Content: first}, {Role: "user", Content: "more"}}})
	if want := first + "\n" + second + "\n"; err != nil || stdout.String() != want {
		t.Errorf("the chat gave %q and %v, want %q", &stdout, err, want)
	}
}

func TestBenchTokens(t *testing.T) {
	folder := texttest.GeneratorFiles(texttest.Grouped).With(texttest.Folder{"tokenizer.json": nil}).In(t)
	args := []string{"bench", folder, "--prompt-tokens", "9", "--time", "0", "--json", "--chats", "2", "--new-tokens"}
	var report tokenReport
	if err := json.Unmarshal([]byte(succeed(t, append(args, "4")...)), &report); err != nil || min(report.Prefill, report.Decode, report.PeakRSSMB) <= 0 {
		t.Errorf("got %+v and %v", report, err)
	}
	succeed(t, append(args, "247")...) // all of the context
	if r := kncli(t.Context(), append(args, "248")...); !strings.Contains(r.stderr, "context is full after 247") {
		t.Errorf("got %+v", r)
	}
}
