// Decode generates tokens one at a time with a key/value cache, so that each step computes only its new token.
package main

import (
	"context"
	"fmt"
	"log"
	"slices"

	"github.com/kn/kn"
	"github.com/kn/kn/dtype"
	"github.com/kn/kn/tensor"
)

func main() {
	if err := run(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context) error {
	model, err := kn.Compile(decoder())
	if err != nil {
		return err
	}
	defer model.Close()
	prompt := []int64{3, 14, 15}
	tokens, err := generate(ctx, model, prompt, 20)
	if err != nil {
		return err
	}
	fmt.Println(prompt, "->", tokens)
	return nil
}

// A sequence is the cache of one text. It is not in the model, so one model can serve many sequences at once.
type sequence struct{ keys, values *tensor.Tensor }

func newSequence() *sequence {
	empty := tensor.Zeros(dtype.F32, 0, width)
	return &sequence{empty, empty}
}

// feed appends tokens to the sequence, and returns the logits of the token after them.
func (s *sequence) feed(ctx context.Context, model *kn.Model, tokens []int64) ([]float32, error) {
	out, err := model.Run(ctx, kn.Tensors{"tokens": tensor.Of(tokens), "past_keys": s.keys, "past_values": s.values})
	if err != nil {
		return nil, err
	}
	s.keys, s.values = out["keys"], out["values"]
	return tensor.Data[float32](out["logits"].Index(0, len(tokens)-1))
}

// generate feeds the whole prompt first, and from then on only the likeliest next token.
func generate(ctx context.Context, model *kn.Model, prompt []int64, count int) (tokens []int64, err error) {
	s, fresh := newSequence(), prompt
	for range count {
		logits, err := s.feed(ctx, model, fresh)
		if err != nil {
			return nil, err
		}
		fresh = []int64{likeliest(logits)}
		tokens = append(tokens, fresh...)
	}
	return tokens, nil
}

func likeliest(logits []float32) int64 { return int64(slices.Index(logits, slices.Max(logits))) }
