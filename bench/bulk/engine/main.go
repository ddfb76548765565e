// Engine prints the seconds that an embedder takes for the lines of a file, with the model open and the texts in memory.
// It is the faster of one call on all cores, and a call on each.
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/kn/kn/text"
)

func main() {
	if len(os.Args) != 3 {
		log.Fatal("usage: engine MODEL TEXTS")
	}
	lines, err := os.ReadFile(os.Args[2])
	if err != nil {
		log.Fatal(err)
	}
	embedder, err := text.OpenEmbedder(os.Args[1])
	if err != nil {
		log.Fatal(err)
	}
	texts := strings.Split(string(lines), "\n")
	fmt.Println(min(embed(embedder, texts, 1), embed(embedder, texts, runtime.GOMAXPROCS(0))).Seconds())
}

func embed(embedder *text.Embedder, texts []string, calls int) time.Duration {
	began := time.Now()
	var group sync.WaitGroup
	for share := range slices.Chunk(texts, (len(texts)+calls-1)/calls) {
		group.Go(func() {
			if _, err := embedder.Embed(context.Background(), share); err != nil {
				log.Fatal(err)
			}
		})
	}
	group.Wait()
	return time.Since(began)
}
