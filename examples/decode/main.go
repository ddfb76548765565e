// Decode generates tokens one at a time with a key/value cache, so that each step computes only its new token.
package main

import (
	"context"
	"fmt"
	"log"
	"slices"

	"github.com/kn/kn"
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

// newSequence returns the cache of one text. It is not in the model, so one model can serve many sequences at once.
func newSequence(model *kn.Model) (*kn.Instance, error) {
	return model.NewInstance(kn.Carry("keys", "past_keys"), kn.Carry("values", "past_values"))
}

// feed appends tokens to a sequence, and returns the logits of the token after them.
func feed(ctx context.Context, sequence *kn.Instance, tokens []int64) ([]float32, error) {
	out, err := sequence.Run(ctx, kn.Tensors{"tokens": tensor.Of(tokens)})
	if err != nil {
		return nil, err
	}
	return tensor.Data[float32](out["logits"].Index(0, len(tokens)-1))
}

// generate feeds the whole prompt first, and from then on only the likeliest next token.
func generate(ctx context.Context, model *kn.Model, prompt []int64, count int) (tokens []int64, err error) {
	sequence, err := newSequence(model)
	if err != nil {
		return nil, err
	}
	defer sequence.Close()
	for fresh := prompt; len(tokens) < count; tokens = append(tokens, fresh...) {
		logits, err := feed(ctx, sequence, fresh)
		if err != nil {
			return nil, err
		}
		fresh = []int64{likeliest(logits)}
	}
	return tokens, nil
}

func likeliest(logits []float32) int64 { return int64(slices.Index(logits, slices.Max(logits))) }
