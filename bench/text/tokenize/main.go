// Tokenize times kn's tokenizer for ../tokenize_compare.py. It takes the path of a tokenizer.json, reads a JSON list
// of texts, and prints the ids with the seconds for loading, for a first pass, and for the best of the later ones.
package main

import (
	"encoding/json"
	"log"
	"math"
	"os"
	"runtime"
	"time"

	"github.com/kn/kn/text/tokenizer"
)

const laterPasses = 3

func seconds(work func()) float64 {
	runtime.GC()
	start := time.Now()
	work()
	return time.Since(start).Seconds()
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: tokenize TOKENIZER.JSON < TEXTS.JSON")
	}
	runtime.GOMAXPROCS(1)
	var texts []string
	check(json.NewDecoder(os.Stdin).Decode(&texts))

	var t *tokenizer.Tokenizer
	load := seconds(func() {
		var err error
		t, err = tokenizer.Open(os.Args[1])
		check(err)
	})
	ids := make([][]int, len(texts))
	pass := func() {
		for i, text := range texts {
			encoding, err := t.Encode(text, tokenizer.Options{})
			check(err)
			ids[i] = encoding.IDs
		}
	}
	first, later := seconds(pass), math.Inf(1)
	for range laterPasses {
		later = min(later, seconds(pass))
	}
	check(json.NewEncoder(os.Stdout).Encode(map[string]any{"ids": ids, "seconds": []float64{load, first, later}}))
}
