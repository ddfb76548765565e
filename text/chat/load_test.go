package chat

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

type files map[string]string

// writeFolder adds the least tokenizer that transformers loads.
func writeFolder(t *testing.T, contents files) string {
	folder := t.TempDir()
	write := func(name, text string) {
		if err := os.WriteFile(filepath.Join(folder, name), []byte(text), 0o666); err != nil {
			t.Fatal(err)
		}
	}
	write("tokenizer.json", `{"added_tokens": [], "model": {"type": "WordLevel", "vocab": {"a": 0}, "unk_token": "a"}}`)
	for name, text := range contents {
		write(name, text)
	}
	return folder
}

const (
	config     = "tokenizer_config.json"
	tokenMap   = "special_tokens_map.json"
	jinjaFile  = "chat_template.jinja"
	showTokens = "{{ bos_token }},{{ eos_token }},{{ image_token }},{{ add_bos_token }}"
)

var folders = []struct {
	files              files
	want               string
	beyondTransformers bool // its tokenizers do not read this
}{
	{files: files{config: `{"chat_template": "config"}`}, want: "config"},
	{files: files{jinjaFile: "a\r\nfile\r\n"}, want: "a\nfile"},
	{files: files{config: `{"chat_template": "config"}`, jinjaFile: "file"}, want: "file"},
	{files: files{config: `{"chat_template": "config"}`, "chat_template.json": `{"chat_template": "json"}`}, want: "config"},
	{files: files{config: `{"chat_template": [{"name": "tool_use", "template": "{% bad"},
		{"name": "default", "template": "listed"}]}`}, want: "listed"},
	{files: files{config: `{"chat_template": {"default": "named", "rag": "other"}}`}, want: "named"},
	{files: files{jinjaFile: showTokens, config: `{"bos_token": {"__type": "AddedToken", "content": "B"},
		"eos_token": null, "image_token": "I", "add_bos_token": true}`}, want: "B,,I,"},
	{files: files{jinjaFile: showTokens, config: `{"extra_special_tokens": {"image_token": "I"}}`}, want: ",,I,"},
	{files: files{jinjaFile: showTokens, config: `{"bos_token": "B", "eos_token": "E"}`,
		tokenMap: `{"bos_token": {"content": "old"}}`}, want: "old,E,,"},
	{files: files{jinjaFile: showTokens, config: `{"bos_token": "B", "added_tokens_decoder": {}}`,
		tokenMap: `{"bos_token": "old", "eos_token": "old"}`}, want: "B,,,"},
	{files{config: `{"chat_template": null}`, "chat_template.json": `{"chat_template": "json"}`}, "json", true},
	{files{config: "\ufeff{\"bos_token\": \"B\"}", jinjaFile: "\ufeff{{ bos_token }}"}, "B", true},
}

func TestLoad(t *testing.T) {
	for _, c := range folders {
		got, err := trial{Folder: writeFolder(t, c.files), Messages: conversations[0]}.run(t)
		if err != nil || got.Text != c.want {
			t.Errorf("%q: got %q and %v, want %q", c.files, got.Text, err, c.want)
		}
	}
}

func TestLoadRefuses(t *testing.T) {
	for problem, contents := range map[string]files{
		"no chat template":                         {config: `{"bos_token": "B"}`},
		"has no chat template":                     {},
		"tokenizer_config.json is not a JSON":      {config: `{"chat_template": `},
		"special_tokens_map.json is not a JSON":    {jinjaFile: "a", tokenMap: "[]"},
		"one named default":                        {config: `{"chat_template": [{"name": "rag", "template": "a"}]}`},
		"neither a template":                       {config: `{"chat_template": 3}`},
		"chat_template.jinja: line 2: expected an": {jinjaFile: "a\n{{ }}"},
		"not UTF-8":                                {jinjaFile: "caf\xe9"},
		"git lfs pull":                             {jinjaFile: "version https://git-lfs.github.com/spec/v1\n"},
		"the file is empty":                        {jinjaFile: ""},
		"more than 1048576 bytes":                  {jinjaFile: strings.Repeat("a", 1<<20+1)},
	} {
		_, err := Load(writeFolder(t, contents))
		if !strings.Contains(fmt.Sprint(err), problem) || errors.Is(err, ErrNoTemplate) != strings.Contains(problem, "no chat") {
			t.Errorf("got %v, want %q", err, problem)
		}
	}
	if _, err := Load(filepath.Join(t.TempDir(), "absent")); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a missing folder gave %v", err)
	}
}
