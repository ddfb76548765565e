package bulk

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	places "github.com/kn/kn/internal/layout"
	"github.com/kn/kn/onnx"
	"github.com/kn/kn/text"
)

// ModelFiles lists the files that the job reads for its model, the ONNX file first. They are what another machine needs,
// in the same places beside each other.
func (j Job) ModelFiles() ([]string, error) {
	model, err := text.ModelFile(j.Model)
	if err != nil {
		return nil, err
	}
	external, err := onnx.ExternalFiles(model, onnx.WithLimits(j.Limits))
	if err != nil {
		return nil, err
	}
	files := []string{model}
	for _, name := range external {
		files = append(files, filepath.Join(filepath.Dir(model), name))
	}
	if j.Text.Column == "" {
		return files, nil
	}
	for _, place := range places.Around(filepath.Dir(model), filepath.Dir(model) == filepath.Clean(j.Model)) {
		files = append(files, existing(place, "config.json", places.Tokenizer, "tokenizer_config.json", "modules.json",
			"sentence_bert_config.json", "config_sentence_transformers.json")...)
		var modules []struct{ Path string }
		listed, _ := os.ReadFile(filepath.Join(place, "modules.json"))
		_ = json.Unmarshal([]byte(strings.TrimPrefix(string(listed), "\ufeff")), &modules) // opening the model reports a bad file
		for _, module := range modules {
			if filepath.IsLocal(module.Path) && filepath.Clean(module.Path) != "." {
				files = append(files, existing(filepath.Join(place, module.Path), "config.json", "model.safetensors")...)
			}
		}
	}
	return files, nil
}

func existing(folder string, names ...string) (paths []string) {
	for _, name := range names {
		if _, err := os.Stat(filepath.Join(folder, name)); err == nil {
			paths = append(paths, filepath.Join(folder, name))
		}
	}
	return paths
}

// modelDigest goes by the contents alone, so that a model may be moved or downloaded again.
func (j *Job) modelDigest(ctx context.Context) (string, error) {
	files, err := j.ModelFiles()
	if err != nil {
		return "", err
	}
	digest := sha256.New()
	for _, path := range files {
		if err := addFile(ctx, digest, path); err != nil {
			return "", err
		}
	}
	return fmt.Sprintf("%x", digest.Sum(nil)), nil
}

// addFile writes a file's contents, and then its length, to a digest.
func addFile(ctx context.Context, digest io.Writer, path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	const piece = 16 << 20
	length := int64(0)
	for n := int64(piece); n == piece; length += n {
		if n, err = io.Copy(digest, io.LimitReader(file, piece)); err != nil {
			return err
		} else if ctx.Err() != nil {
			return ctx.Err()
		}
	}
	_, err = fmt.Fprintln(digest, length)
	return err
}
