package chat

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"

	"github.com/kn/kn/internal/core/filekind"
	"github.com/kn/kn/text/chat/internal/jinja"
)

// ErrNoTemplate is wrapped by the error of Load for a model that is not made for chat.
var ErrNoTemplate = errors.New("the model has no chat template")

// maxFileBytes is far more than a tokenizer_config.json has, even with thousands of added tokens.
const maxFileBytes = 64 << 20

// Load reads the chat template of the model in folder. That is chat_template.jinja, or else the entry chat_template of
// tokenizer_config.json, or else that of chat_template.json. Of several with names, it is the one named default.
func Load(folder string) (*Template, error) {
	if _, err := os.Stat(folder); err != nil {
		return nil, err
	}
	config, err := readSettings(filepath.Join(folder, "tokenizer_config.json"))
	if err != nil {
		return nil, err
	}
	source, path, err := findSource(folder, config)
	if err != nil {
		return nil, err
	}
	t := &Template{}
	if t.parsed, err = jinja.Parse(source); err != nil {
		return nil, fmt.Errorf("cannot use the chat template in %s: %w", path, err)
	}
	if t.tokens, err = specialTokens(folder, config); err != nil {
		return nil, err
	}
	return t, nil
}

func findSource(folder string, config settings) (source, path string, err error) {
	path = filepath.Join(folder, "chat_template.jinja")
	if data, err := readText(path); !errors.Is(err, fs.ErrNotExist) {
		return string(data), path, err
	}
	path = filepath.Join(folder, "tokenizer_config.json")
	if config["chat_template"] == nil {
		path = filepath.Join(folder, "chat_template.json")
		if config, err = readSettings(path); err != nil {
			return "", "", err
		}
	}
	entry := config["chat_template"]
	if entry == nil {
		return "", "", fmt.Errorf("%s: %w", folder, ErrNoTemplate)
	}
	source, ok := defaultOf(entry).(string)
	if !ok {
		return "", "", fmt.Errorf("%s: chat_template is neither a template nor a list with one named default", path)
	}
	return source, path, nil
}

// defaultOf chooses among named templates, which come as a list or as an object.
func defaultOf(entry any) (chosen any) {
	switch entry := entry.(type) {
	case map[string]any:
		return entry["default"]
	case []any:
		for _, item := range entry {
			if named, _ := item.(map[string]any); named["name"] == "default" {
				chosen = named["template"]
			}
		}
		return chosen
	}
	return entry
}

// specialTokens returns the tokens that a template has as variables.
func specialTokens(folder string, config settings) (map[string]string, error) {
	sources := []settings{config}
	if _, isModern := config["added_tokens_decoder"]; !isModern { // transformers ignores the older file otherwise
		older, err := readSettings(filepath.Join(folder, "special_tokens_map.json"))
		if err != nil {
			return nil, err
		}
		sources = append(sources, older)
	}
	entries := settings{}
	for _, source := range sources {
		for name, entry := range source {
			if strings.HasSuffix(name, "_token") {
				entries[name] = entry
			}
		}
		extra, _ := source["extra_special_tokens"].(map[string]any) // a list gives them no names
		maps.Copy(entries, extra)
	}
	tokens := map[string]string{}
	for name, entry := range entries {
		if added, ok := entry.(map[string]any); ok {
			entry = added["content"]
		}
		if token, ok := entry.(string); ok { // not null, nor a switch such as add_bos_token
			tokens[name] = token
		}
	}
	return tokens, nil
}

type settings map[string]any

// readSettings reads a JSON object. A file that is not there has no settings.
func readSettings(path string) (s settings, err error) {
	data, err := readText(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	if err := json.Unmarshal(data, &s); err != nil {
		return nil, fmt.Errorf("%s is not a JSON object: %w", path, err)
	}
	return s, nil
}

func readText(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	buffered := bufio.NewReader(file)
	kind, err := filekind.Peek(buffered)
	if err != nil {
		return nil, err
	}
	if kind.What != "" && kind.Format != "json" { // a Git LFS pointer, for one, would pass for a template
		return nil, fmt.Errorf("%s: %w", path, kind.Refusal(nil))
	}
	data, err := io.ReadAll(io.LimitReader(filekind.AsUTF8(buffered), maxFileBytes+1))
	if len(data) > maxFileBytes {
		return nil, fmt.Errorf("%s has more than %d MiB", path, maxFileBytes>>20)
	}
	return data, err
}
