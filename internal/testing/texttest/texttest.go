// Package texttest writes tiny text models, in folders that are laid out as hub repositories. Their weights are seeded noise.
package texttest

import (
	"encoding/json"
	"errors"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"

	"github.com/kn/kn/internal/core/array"
	"github.com/kn/kn/internal/testing/onnxtest"
	"github.com/kn/kn/tensor"
)

// Width is the size of each token's vector.
const Width = 16

// A Folder has the contents of files by their names. A value that is not bytes or a string is written as JSON.
type Folder map[string]any

// Save writes the files into a folder.
func (f Folder) Save(path string) error {
	for name, value := range f {
		data, isBytes := value.([]byte)
		if text, isText := value.(string); isText {
			data = []byte(text)
		} else if !isBytes {
			data, _ = json.Marshal(value)
		}
		name = filepath.Join(path, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(name), 0o777), os.WriteFile(name, data, 0o666)); err != nil {
			return err
		}
	}
	return nil
}

// With returns the folder with some files replaced, or for nil left out.
func (f Folder) With(changes Folder) Folder {
	f = maps.Clone(f)
	maps.Copy(f, changes)
	maps.DeleteFunc(f, func(_ string, value any) bool { return value == nil })
	return f
}

// In returns the path of a temporary copy.
func (f Folder) In(t testing.TB) string {
	t.Helper()
	path := t.TempDir()
	if err := f.Save(path); err != nil {
		t.Fatal(err)
	}
	return path
}

// Embedder takes the mean of up to 64 tokens, and normalises it.
func Embedder(t testing.TB) string { return EmbedderFiles().In(t) }

// Reranker takes pairs of up to 64 tokens.
func Reranker(t testing.TB) string { return HeadFiles("relevant").In(t) }

// Classifier has the labels "cold", "mild" and "hot".
func Classifier(t testing.TB) string { return HeadFiles("cold", "mild", "hot").In(t) }

// Generator has a token for each byte, a chat template and a context of 256. It writes letters and spaces, and never ends.
func Generator(t testing.TB) string { return GeneratorFiles(Plain).In(t) }

// Object is one of JSON.
type Object = map[string]any

func noise(seed uint64, spread float32, dims ...int) *tensor.Tensor {
	random, values := rand.New(rand.NewPCG(seed, 0)), make([]float32, array.Count(dims))
	for i := range values {
		values[i] = spread * float32(random.NormFloat64())
	}
	return tensor.Of(values, dims...)
}

func special(id int, content string) Object {
	return Object{"id": id, "content": content, "special": true, "single_word": false, "lstrip": false, "rstrip": false, "normalized": false}
}

// rename gives a value the name of an output.
func rename(m *onnxtest.Model, value, name string) {
	m.Op("Identity", value)
	m.Graph.Nodes[len(m.Graph.Nodes)-1].Outputs[0] = name
	m.Output(name)
}
