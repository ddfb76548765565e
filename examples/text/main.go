// Command text finds which of three notes is nearest to a question, and has a language model answer from that note.
//
//	go run ./examples/text EMBEDDER GENERATOR "When do we leave?"
//
// Each model is a folder, or a name such as hf://sentence-transformers/all-MiniLM-L6-v2.
package main

import (
	"context"
	"fmt"
	"io"
	"log"
	"os"
	"slices"

	"github.com/kn/kn/hub"
	"github.com/kn/kn/text"
	"github.com/kn/kn/text/chat"
)

var notes = []string{"The train leaves at nine.", "The key is under the mat.", "Dinner is soup."}

func main() {
	if len(os.Args) != 4 {
		log.Fatal("usage: text EMBEDDER GENERATOR QUESTION")
	}
	if err := run(context.Background(), os.Stdout, os.Args[1], os.Args[2], os.Args[3]); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, out io.Writer, embedder, generator, question string) (err error) {
	for _, name := range []*string{&embedder, &generator} {
		if hub.IsName(*name) {
			if *name, err = hub.Model(ctx, *name); err != nil {
				return err
			}
		}
	}
	note, err := nearest(ctx, embedder, question)
	if err != nil {
		return err
	}
	fmt.Fprintln(out, note)
	return answer(ctx, out, generator, note, question)
}

func nearest(ctx context.Context, path, question string) (string, error) {
	embedder, err := text.OpenEmbedder(path)
	if err != nil {
		return "", err
	}
	defer embedder.Close()
	result, err := embedder.Embed(ctx, append([]string{question}, notes...))
	if err != nil {
		return "", err
	}
	likeness := make([]float32, len(notes))
	for i := range notes {
		for j, x := range result.Vectors[0] {
			likeness[i] += x * result.Vectors[1+i][j]
		}
	}
	return notes[slices.Index(likeness, slices.Max(likeness))], nil
}

func answer(ctx context.Context, out io.Writer, path, note, question string) error {
	generator, err := text.OpenGenerator(path)
	if err != nil {
		return err
	}
	defer generator.Close()
	request := text.Request{
		Messages: []chat.Message{{Role: "system", Content: note}, {Role: "user", Content: question}},
		Settings: generator.Defaults(),
	}
	request.Settings.MaxTokens = 40
	for token, err := range generator.Generate(ctx, request) {
		if err != nil {
			return err
		}
		fmt.Fprint(out, token.Text)
	}
	_, err = fmt.Fprintln(out)
	return err
}
