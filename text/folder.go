package text

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kn/kn/internal/layout"
	"github.com/kn/kn/text/tokenizer"
)

const (
	modulesFile    = "modules.json"
	generationFile = "generation_config.json"
	genaiFile      = "genai_config.json"
)

// A folder is where a model's files are.
type folder struct {
	model  string
	places layout.Places
	config modelConfig
}

// ModelFile returns the ONNX file that a path stands for. In a folder, that is model.onnx, or else the only one.
func ModelFile(path string) (string, error) {
	info, err := os.Stat(path)
	if err != nil || !info.IsDir() {
		return path, err
	}
	var found []string
	for _, place := range []string{path, filepath.Join(path, layout.Exports)} {
		entries, _ := os.ReadDir(place) // the second need not exist
		for _, entry := range entries {
			if name := entry.Name(); layout.IsModel(name) && !strings.HasPrefix(name, ".") {
				found = append(found, filepath.Join(place, name))
			}
		}
	}
	for _, usual := range []string{layout.Model, layout.MergedModel} {
		if i := slices.IndexFunc(found, func(file string) bool { return filepath.Base(file) == usual }); i >= 0 {
			return found[i], nil
		}
	}
	switch len(found) {
	case 0:
		return "", fmt.Errorf("there is no ONNX file in %s, or in a folder onnx there: %w", path, fs.ErrNotExist)
	case 1:
		return found[0], nil
	}
	return "", fmt.Errorf("%s has several ONNX files and no model.onnx, so name one of %q", path, found)
}

func openFolder(path string) (*folder, error) {
	model, err := ModelFile(path)
	if err != nil {
		return nil, err
	}
	beside := filepath.Dir(model)
	f := &folder{model: model, places: layout.Around(beside, beside == filepath.Clean(path))}
	return f, f.read("config.json", &f.config)
}

// read leaves the value as it is if there is no such file.
func (f *folder) read(name string, into any) error {
	if path := f.places.Find(name); path != "" {
		return readJSON(path, into)
	}
	return nil
}

func readJSON(path string, into any) error {
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	if err := json.Unmarshal(bytes.TrimPrefix(data, []byte("\ufeff")), into); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
}

func (f *folder) tokenizer() (*tokenizer.Tokenizer, error) {
	path := f.places.Find(layout.Tokenizer)
	if path == "" {
		return nil, fmt.Errorf("%s has no %s beside it or one folder up: %w", f.model, layout.Tokenizer, fs.ErrNotExist)
	}
	return tokenizer.Open(path)
}

// modelConfig is what kn reads of config.json.
type modelConfig struct {
	Architectures  []string       `json:"architectures"`
	ModelType      string         `json:"model_type"`
	Labels         map[int]string `json:"id2label"`
	LabelCount     int            `json:"num_labels"`
	ProblemType    string         `json:"problem_type"`
	MaxPositions   int            `json:"max_position_embeddings"`
	Positions      int            `json:"n_positions"`
	MaxLength      int            `json:"max_seq_len"`
	ShortPositions int            `json:"original_max_position_embeddings"`
	Rope           rope           `json:"rope_parameters"`
	OldRope        rope           `json:"rope_scaling"`
	Padding        *int           `json:"pad_token_id"`
	Ends           tokenList      `json:"eos_token_id"`
	HiddenSize     int            `json:"hidden_size"`
	Heads          int            `json:"num_attention_heads"`
	SharedHeads    int            `json:"num_key_value_heads"`
	HeadSize       int            `json:"head_dim"`
	Text           *modelConfig   `json:"text_config"`
	Activation     string         `json:"sbert_ce_default_activation_function"`
	Sentences      struct {
		Activation string `json:"activation_fn"`
	} `json:"sentence_transformers"`
}

// A rope says how positions rotate the keys.
type rope struct {
	LongFactors    []float64 `json:"long_factor"`
	ShortPositions int       `json:"original_max_position_embeddings"`
}

// shortContext returns the length past which a model with LongRoPE rotates all its keys another way, or else 0.
func (c *modelConfig) shortContext() int {
	if c.Rope.LongFactors == nil && c.OldRope.LongFactors == nil {
		return 0
	}
	return max(cmp.Or(c.ShortPositions, c.Rope.ShortPositions, c.OldRope.ShortPositions), 0)
}

// A oneOrMore is a list, whose brackets may be left out if it has one item.
type oneOrMore[T any] []T

type tokenList = oneOrMore[int]

func (l *oneOrMore[T]) UnmarshalJSON(data []byte) error {
	if !bytes.HasPrefix(data, []byte("[")) && string(data) != "null" {
		data = slices.Concat([]byte("["), data, []byte("]"))
	}
	return json.Unmarshal(data, (*[]T)(l))
}

func (c *modelConfig) architecture() string {
	return strings.Join(c.Architectures[:min(1, len(c.Architectures))], "")
}

// labels gives a class that has no name the one that transformers does, and has its two classes if none are stated.
func (c *modelConfig) labels() []string {
	const most = 1 << 20
	labels := make([]string, min(max(cmp.Or(len(c.Labels), c.LabelCount, 2), 0), most))
	for i := range labels {
		labels[i] = cmp.Or(c.Labels[i], fmt.Sprint("LABEL_", i))
	}
	return labels
}

// countFromTwo has the types of model whose positions start after the id of their padding token.
var countFromTwo = []string{
	"camembert", "data2vec-text", "ibert", "longformer", "luke", "mpnet", "roberta", "roberta-prelayernorm", "xlm-roberta",
	"xlm-roberta-xl", "xmod",
}

// positions returns the most tokens that the model has positions for, or 0.
func (c *modelConfig) positions() int {
	n := max(c.MaxPositions, c.Positions, c.MaxLength) // where a file has two, the smaller is what it was first trained on
	switch {
	case n == 0 && c.Text != nil:
		return c.Text.positions()
	case n > 0 && slices.Contains(countFromTwo, c.ModelType):
		return n - 2
	}
	return max(n, 0)
}
