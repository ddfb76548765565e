package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// The tokenizer has a token for each character, and puts <s> first.
const letterTokenizer = `{
	"added_tokens": [
		{"id": 0, "content": "<s>", "special": true, "normalized": false, "single_word": false, "lstrip": false, "rstrip": false},
		{"id": 1, "content": "<user>", "special": true, "normalized": false, "single_word": false, "lstrip": false, "rstrip": false}],
	"model": {"type": "BPE", "merges": [], "vocab": {"<s>": 0, "<user>": 1, "<": 2, "s": 3, ">": 4, "a": 5}},
	"post_processor": {"type": "TemplateProcessing",
		"single": [{"SpecialToken": {"id": "<s>", "type_id": 0}}, {"Sequence": {"id": "A", "type_id": 0}}],
		"pair": [{"Sequence": {"id": "A", "type_id": 0}}, {"Sequence": {"id": "B", "type_id": 1}}],
		"special_tokens": {"<s>": {"id": "<s>", "ids": [0], "tokens": ["<s>"]}}},
	"decoder": {"type": "Fuse"}
}`

func enterTokenizers(t *testing.T) {
	t.Chdir(t.TempDir())
	for name, text := range map[string]string{
		"chat/tokenizer.json": letterTokenizer, "chat/model.onnx": "", "chat/onnx/model.onnx": "",
		"chat/other/deep/model.onnx": "",
		"chat/tokenizer_config.json": `{"bos_token": "<s>"}`,
		"chat/chat_template.jinja": "{{ bos_token }}{% for m in messages %}<{{ m.role }}>" +
			"{{ m.content or raise_exception('Say something') }}{% endfor %}",
		"plain/tokenizer.json":  letterTokenizer,
		"broken/tokenizer.json": letterTokenizer, "broken/chat_template.jinja": "{% if",
	} {
		if err := os.MkdirAll(filepath.Dir(name), 0o777); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(name, []byte(text), 0o666); err != nil {
			t.Fatal(err)
		}
	}
}

func tokenizeWith(t *testing.T, line, stdin string) result {
	var stdout, stderr strings.Builder
	status := newProgram(strings.NewReader(stdin), &stdout, &stderr).execute(t.Context(), strings.Fields("tokenize "+line))
	return result{status, stdout.String(), stderr.String()}
}

func oneMessage(role, content string) string {
	return `{"messages": [{"role": "` + role + `", "content": "` + content + `"}]}`
}

func TestTokenize(t *testing.T) {
	enterTokenizers(t)
	for _, c := range []struct{ line, stdin, want string }{
		{"chat as a<s>", "", "0 5 3\n0 5 0"},
		{"chat", "as\r\na\n", "0 5 3\n0 5"},
		{"chat/onnx a", "", "0 5"},
		{"chat/model.onnx a", "", "0 5"},
		{"chat/onnx/model.onnx a", "", "0 5"},
		{"broken --jsonl", `{"text": "a"}` + "\n" + `{"text": ""}`,
			`{"ids":[0,5],"decoded":"<s>a"}` + "\n" + `{"ids":[0],"decoded":"<s>"}`},
		// Neither what a message says nor an odd role makes a control token.
		{"chat/onnx/model.onnx --jsonl", oneMessage("user", "<s>"),
			`{"prompt":"<s><user><s>","ids":[0,1,2,3,4],"decoded":"<s><user><s>"}`},
		{"chat --jsonl", oneMessage("s", "a"), `{"prompt":"<s><s>a","ids":[0,2,3,4,5],"decoded":"<s><s>a"}`},
	} {
		if r := tokenizeWith(t, c.line, c.stdin); r != (result{statusDone, c.want + "\n", ""}) {
			t.Errorf("%s < %s: got %+v, want %s", c.line, c.stdin, r, c.want)
		}
	}
}

func TestTokenizeRefuses(t *testing.T) {
	enterTokenizers(t)
	for _, c := range []struct {
		line, stdin string
		status      int
		report      string
	}{
		{"", "", statusBadUsage, "give a MODEL"},
		{"chat a --jsonl", "", statusBadUsage, "give no TEXT"},
		{"absent a", "", statusFailed, "absent"},
		{". a", "", statusFailed, "no tokenizer.json in ."},
		{"chat/other/deep/model.onnx a", "", statusFailed, "no tokenizer.json beside"},
		{"chat --jsonl", "\n" + `{"txet": "a"}`, statusFailed, `line 2: give either "text" or "messages"`},
		{"chat --jsonl", `{"text": "a", "messages": []}`, statusFailed, "give either"},
		{"chat --jsonl", `{"messages": []}`, statusFailed, "at least one message"},
		{"chat --jsonl", `{"messages": [], "tools": [{}]}`, statusFailed, `"tools"`},
		{"chat --jsonl", `{"messages": [{"role": "user", "content": null}]}`, statusFailed, "message 1 must have"},
		{"chat --jsonl", `{"messages": [{"role": "user", "content": "a", "name": "b"}]}`, statusFailed, "nothing else"},
		{"chat --jsonl", oneMessage("user", ""), statusFailed, "refuses these messages: Say something"},
		{"plain --jsonl", oneMessage("user", "a"), statusFailed, "no chat template"},
		{"broken --jsonl", oneMessage("user", "a"), statusFailed, "chat_template.jinja: line 1"},
	} {
		if r := tokenizeWith(t, c.line, c.stdin); r.status != c.status || r.stdout != "" || !strings.Contains(r.stderr, c.report) {
			t.Errorf("%s < %s: got %+v, want status %d and %q", c.line, c.stdin, r, c.status, c.report)
		}
	}
}
