package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"time"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/testing/onnxtest"
	"github.com/kn/kn/internal/testing/texttest"
	"github.com/kn/kn/serve"
	"github.com/kn/kn/text"
)

const (
	tableSize   = 1000
	replyTokens = 24
)

// steps are those of the two editions of the table, which take turns.
var steps = []float32{2, 3}

var prompts = []string{"a", "two words", "a somewhat longer text", "0123456789"}

// models are what is served, and what each prompt gives when it is run alone, without a server.
type models struct {
	served  []serve.Model
	vectors [][]float32
	tokens  []int
	replies []string
}

// table is a model that gives step times each of its indices, and fails for one that is not under tableSize.
func table(step float32) []byte {
	m, values := onnxtest.New(17), make([]float64, tableSize)
	for i := range values {
		values[i] = float64(step) * float64(i)
	}
	return m.Output(m.Op("Gather", values, m.Input("x", dtype.I64, "batch", "width"))).Encode()
}

func writeModels(folder string) (*models, error) {
	m := new(models)
	for _, name := range []string{"table", "embedder", "generator"} {
		m.served = append(m.served, serve.Model{Name: name, Path: filepath.Join(folder, name)})
	}
	err := errors.Join(texttest.Folder{"model.onnx": table(steps[0])}.Save(m.served[0].Path),
		texttest.EmbedderFiles().Save(m.served[1].Path), texttest.GeneratorFiles(texttest.Plain).Save(m.served[2].Path))
	if err != nil {
		return nil, err
	}
	embedder, err := text.OpenEmbedder(m.served[1].Path)
	if err != nil {
		return nil, err
	}
	defer embedder.Close()
	generator, err := text.OpenGenerator(m.served[2].Path)
	if err != nil {
		return nil, err
	}
	defer generator.Close()
	for _, prompt := range prompts {
		embedded, err := embedder.Embed(context.Background(), []string{prompt})
		if err != nil {
			return nil, err
		}
		reply := ""
		for token, err := range generator.Generate(context.Background(), text.Request{Text: prompt, Settings: text.Settings{MaxTokens: replyTokens}}) {
			if reply += token.Text; err != nil {
				return nil, err
			}
		}
		m.vectors, m.tokens, m.replies = append(m.vectors, embedded.Vectors[0]), append(m.tokens, embedded.Tokens), append(m.replies, reply)
	}
	return m, nil
}

// reload changes the files of every model, and now and then breaks the table's.
func (m *models) reload(handler *serve.Handler, random *rand.Rand, count func(string)) error {
	time.Sleep(20 * time.Millisecond)
	data, isBroken := table(steps[random.IntN(len(steps))]), random.IntN(3) == 0
	if isBroken {
		data = data[:len(data)/2]
	}
	file, now := filepath.Join(m.served[0].Path, "model.onnx"), time.Now()
	err := errors.Join(os.WriteFile(file+".new", data, 0o666), os.Rename(file+".new", file))
	for _, model := range m.served[1:] {
		err = errors.Join(err, os.Chtimes(filepath.Join(model.Path, "config.json"), now, now))
	}
	if err != nil {
		return err
	}
	if err := handler.Load(context.Background()); (err != nil) != isBroken {
		return errors.Join(fmt.Errorf("a reload went wrong, with a broken file: %t", isBroken), err)
	}
	count(map[bool]string{false: reloaded, true: keptOld}[isBroken])
	return nil
}
