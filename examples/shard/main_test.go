package main

import (
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/kn/kn"
	"github.com/kn/kn/internal/testing/cudatest"
	"github.com/kn/kn/runtime/cpu"
	"github.com/kn/kn/runtime/ref"
)

func TestShardsAddUpToTheWhole(t *testing.T) {
	for _, b := range []*kn.Backend{ref.New(), cpu.New(), cudatest.Open(t)} {
		whole, summed, err := compare(t.Context(), kn.WithBackend(b))
		if err != nil {
			t.Fatal(err)
		}
		if diff := cmp.Diff(whole, summed, cmpopts.EquateApprox(0, 1e-6)); diff != "" || slices.Max(whole) < 0.1 {
			t.Errorf("on %s the whole is %v, and the shards differ: %s", b.Name(), whole, diff)
		}
	}
}
