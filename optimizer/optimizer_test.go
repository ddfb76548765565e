package optimizer_test

import (
	"errors"
	"testing"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/graph"
	"github.com/kn/kn/internal/core/backend"
	"github.com/kn/kn/internal/core/bug"
	"github.com/kn/kn/internal/core/eval"
	"github.com/kn/kn/internal/core/ir"
	"github.com/kn/kn/optimizer"
	"github.com/kn/kn/runtime"
	"github.com/kn/kn/shape"
)

type broken struct{ eval.Engine }

func (broken) Target() backend.Target {
	return backend.Target{Keeps: func(*ir.Node) bool { panic("planted") }}
}

func TestABugIsAnError(t *testing.T) {
	g := graph.New()
	g.Output("y", g.Gelu(g.Input("x", dtype.F32, shape.Of(4))))
	if _, err := optimizer.Optimize(g, backend.New[runtime.Backend](broken{})); !errors.Is(err, bug.Err) {
		t.Errorf("got %v, want an internal error", err)
	}
}
