package main

import (
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/kn/kn"
	"github.com/kn/kn/runtime/ref"
)

func compile(t *testing.T, options ...kn.Option) *kn.Model {
	model, err := kn.Compile(decoder(), options...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { model.Close() })
	return model
}

func TestTheCacheChangesNothing(t *testing.T) {
	model, reference := compile(t), compile(t, kn.WithBackend(ref.New()))
	text := []int64{3, 14, 15}
	generated, err := generate(t.Context(), model, text, 40)
	if err != nil {
		t.Fatal(err)
	}
	if kinds := len(slices.Compact(slices.Sorted(slices.Values(generated)))); len(generated) != 40 || kinds < 10 {
		t.Fatalf("%v is too short or too dull to show anything", generated)
	}

	cached, fresh := newSequence(), text
	for step, token := range generated {
		got, err := cached.feed(t.Context(), model, fresh)
		if err != nil {
			t.Fatal(err)
		}
		want, err := newSequence().feed(t.Context(), reference, text)
		if err != nil {
			t.Fatal(err)
		}
		if diff := cmp.Diff(want, got, cmpopts.EquateApprox(0, 1e-5)); diff != "" || token != likeliest(want) {
			t.Fatalf("step %d gave %d, and %d without a cache; logits: %s", step, token, likeliest(want), diff)
		}
		text, fresh = append(text, token), []int64{token}
	}
}
