package sample

import (
	"context"
	"errors"

	"github.com/kn/kn/internal/core/array"
	"github.com/kn/kn/internal/core/backend"
	"github.com/kn/kn/internal/core/ir"
	"github.com/kn/kn/internal/exec"
	"github.com/kn/kn/internal/exec/variant"
	"github.com/kn/kn/runtime/cpu"
)

// importByProbes imports a model whose graph depends on its data, and so on every input. It runs the model as far as
// it must for that.
func (m *Model) importByProbes(example variant.Example) (err error) {
	for _, p := range m.Inputs {
		if m.Given[p.Name] == nil {
			m.Ones = append(m.Ones, p.Name)
		}
	}
	example.Answers = variant.Answers{}
	for m.Import = m.File.Import(example); m.Probe != nil; m.Import = m.File.Import(example) {
		if example.Answers[m.Probe.Asks], err = m.runProbe(m.Probe.Graph, example); err != nil {
			return err
		}
	}
	return nil
}

func (m *Model) runProbe(g *ir.Graph, example variant.Example) (array.Array, error) {
	processor := cpu.New()
	defer processor.Close()
	probe, err := exec.Compile(g, exec.Options{Engine: backend.EngineOf(processor), Limits: m.Limits})
	if err != nil {
		return array.Array{}, err
	}
	inputs, answer := make([]array.Array, len(g.Inputs)), make([]array.Array, 1)
	for i, p := range g.Inputs {
		inputs[i] = example.Values[p.Name]
	}
	err = probe.Run(exec.Seeded(context.Background(), 0), inputs, answer)
	return answer[0], errors.Join(err, probe.Close())
}
