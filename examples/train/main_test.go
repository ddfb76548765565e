package main

import (
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/kn/kn"
	"github.com/kn/kn/internal/testing/cudatest"
	"github.com/kn/kn/kntest"
)

func TestTrainingBecomesAccurate(t *testing.T) {
	var progress strings.Builder
	accuracy, err := train(t.Context(), &progress)
	if err != nil || !(accuracy >= 0.98) {
		t.Errorf("got the accuracy %v and the error %v, after:\n%s", accuracy, err, &progress)
	}
}

func TestAStepIsTheSameOnEveryBackend(t *testing.T) {
	random, in := rand.New(rand.NewPCG(3, 4)), kn.Tensors{}
	for _, p := range parameters {
		in[p.name], in["velocity "+p.name] = normal(random, p.dims), normal(random, p.dims)
	}
	in["x"], in["labels"] = spirals(random, 8)
	var backends []*kn.Backend
	if !testing.Short() {
		backends = append(backends, cudatest.Open(t))
	}
	kntest.TestAll(t, withUpdate(network()), in, nil, kntest.WithBackends(backends...))
}
