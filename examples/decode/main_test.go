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

func begin(t *testing.T, model *kn.Model) *kn.Instance {
	sequence, err := newSequence(model)
	if err != nil {
		t.Fatal(err)
	}
	return sequence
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

	cached, fresh := begin(t, model), text
	for step, token := range generated {
		got, err := feed(t.Context(), cached, fresh)
		if err != nil {
			t.Fatal(err)
		}
		want, err := feed(t.Context(), begin(t, reference), text)
		if err != nil {
			t.Fatal(err)
		}
		if diff := cmp.Diff(want, got, cmpopts.EquateApprox(0, 1e-5)); diff != "" || token != likeliest(want) {
			t.Fatalf("step %d gave %d, and %d without a cache; logits: %s", step, token, likeliest(want), diff)
		}
		text, fresh = append(text, token), []int64{token}
	}
}
