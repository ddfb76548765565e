package hub

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/kn/kn/internal/layout"
	"github.com/kn/kn/onnx"
)

const modulesFile = "modules.json"

// The small files that package text reads, if a repository has them.
var (
	tokenizerFiles = []string{
		"tokenizer_config.json", "special_tokens_map.json", "chat_template.jinja", "chat_template.json", layout.Tokenizer,
	}
	configurationFiles = []string{
		"config.json", "generation_config.json", "genai_config.json",
		modulesFile, "sentence_bert_config.json", "config_sentence_transformers.json",
	}
)

func (s *snapshot) fetchModel(ctx context.Context, given string) (string, error) {
	model, others, err := s.chooseModel(given)
	if err != nil {
		return "", err
	}
	if len(others) > 0 {
		s.tell("taking %s; to choose another, name it, as in %s. The others are %s", model, s.with(others[0]), list(others))
	}
	for _, folder := range foldersAround(path.Dir(model)) {
		if err := s.fetchAny(ctx, folder, slices.Concat(configurationFiles, tokenizerFiles)); err != nil {
			return "", err
		}
		if err := s.fetchModules(ctx, folder); err != nil {
			return "", err
		}
	}
	if err := s.fetch(ctx, model); err != nil {
		return "", err
	}
	locations, err := onnx.ExternalFiles(s.path(model), onnx.WithLimits(s.limits))
	if err != nil {
		return "", err
	}
	for _, location := range locations {
		if err := s.fetch(ctx, path.Join(path.Dir(model), location)); err != nil {
			return "", fmt.Errorf("the external data of %s: %w", model, err)
		}
	}
	return s.path(model), nil
}

func (s *snapshot) fetchTokenizer(ctx context.Context, given string) (string, error) {
	start := given
	if s.has(given) {
		start = path.Dir(given)
	} else if given != "." && len(s.within(given)) == 0 {
		return "", s.lacks(given)
	}
	folders := foldersAround(start)
	if model, _, err := s.chooseModel(given); err == nil { // some repositories keep the tokenizer only with the model
		folders = append(folders, foldersAround(path.Dir(model))...)
	}
	for _, folder := range folders {
		if s.has(path.Join(folder, layout.Tokenizer)) {
			return s.path(folder), s.fetchAny(ctx, folder, tokenizerFiles)
		}
	}
	return "", s.lacks(layout.Tokenizer)
}

// foldersAround returns where the configuration of a model in folder may be, the nearest first.
func foldersAround(folder string) []string {
	return slices.Compact([]string{folder, path.Dir(folder), "."})
}

// fetchAny fetches those of the files that the folder has.
func (s *snapshot) fetchAny(ctx context.Context, folder string, names []string) error {
	for _, name := range names {
		if file := path.Join(folder, name); s.has(file) {
			if err := s.fetch(ctx, file); err != nil {
				return err
			}
		}
	}
	return nil
}

// fetchModules fetches what sentence-transformers does after the network, such as pooling and dense layers.
func (s *snapshot) fetchModules(ctx context.Context, folder string) error {
	if !s.has(path.Join(folder, modulesFile)) {
		return nil
	}
	file, err := os.Open(s.path(path.Join(folder, modulesFile)))
	if err != nil {
		return err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, maxListBytes))
	if err != nil {
		return err
	}
	var modules []struct{ Path, Type string }
	if err := json.Unmarshal(withoutBOM(text), &modules); err != nil { // the network can still be run by itself
		s.tell("%s is faulty, so its modules are left out: %v", path.Join(folder, modulesFile), err)
		return nil
	}
	for _, module := range modules {
		names := []string{"config.json"}
		// The network's own weights are as large as the ONNX file, which has them already.
		if path.Clean(module.Path) != "." && !strings.HasSuffix(module.Type, ".Transformer") {
			names = append(names, "model.safetensors")
		}
		if err := s.fetchAny(ctx, path.Join(folder, module.Path), names); err != nil {
			return err
		}
	}
	return nil
}
