// Command write puts the tiny text models into the folders embedder, reranker, classifier and generator of a given one.
package main

import (
	"log"
	"os"
	"path/filepath"

	"github.com/kn/kn/internal/testing/texttest"
)

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: write DIR")
	}
	for name, files := range map[string]texttest.Folder{
		"embedder": texttest.EmbedderFiles(), "reranker": texttest.HeadFiles("relevant"),
		"classifier": texttest.HeadFiles("cold", "mild", "hot"), "generator": texttest.GeneratorFiles(texttest.Plain),
	} {
		if err := files.Save(filepath.Join(os.Args[1], name)); err != nil {
			log.Fatal(err)
		}
	}
}
