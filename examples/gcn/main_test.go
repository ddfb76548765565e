package main

import (
	"math/rand/v2"
	"testing"

	"github.com/kn/kn"
	"github.com/kn/kn/graph"
	"github.com/kn/kn/internal/testing/cudatest"
	"github.com/kn/kn/kntest"
)

func TestTheNetworkFindsTheCommunitiesOfNewGraphs(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	weights, err := train(t.Context(), random)
	if err != nil {
		t.Fatal(err)
	}
	m, err := kn.Compile(classifier(weights))
	if err != nil {
		t.Fatal(err)
	}
	defer m.Close()
	for _, nodes := range []int{500, 2000} {
		out, err := m.Run(t.Context(), drawGraph(random, nodes))
		if err != nil {
			t.Fatal(err)
		}
		if share, err := accuracy(out["community"]); err != nil || share < 0.95 {
			t.Errorf("%v of %d nodes are right: %v", share, nodes, err)
		}
	}

	g := graph.New()
	g.Output("scores", network(g, g.Const(weights["w1"]), g.Const(weights["w2"])))
	kntest.TestAll(t, g, drawGraph(random, 20), nil, kntest.WithBackends(cudatest.Open(t)))
}

// The program ends the process if anything fails.
func TestTheProgramRuns(*testing.T) { main() }
