// Package inspect describes an ONNX model: in figures, and as graphs from the file's own down to the CPU's plan.
package inspect

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/kn/kn"
	"github.com/kn/kn/cmd/kncli/internal/sample"
	"github.com/kn/kn/internal/core/backend"
	"github.com/kn/kn/internal/core/ir"
	"github.com/kn/kn/internal/core/printable"
	"github.com/kn/kn/internal/exec"
	"github.com/kn/kn/kernels"
	"github.com/kn/kn/runtime/cpu"
)

// Views names what [List] can show, in the order in which a model passes through them.
var Views = []string{"onnx", "imported", "optimized", "plan"}

// List returns one of the [Views], or else the graph after the pass of that name. Only the first view is there for a
// model that kn cannot run.
func List(m *sample.Model, view string) (*Listing, error) {
	if view == "onnx" {
		return listFile(m), nil
	}
	if m.Graph == nil {
		return nil, m.Err()
	}
	if view == "imported" {
		l := newLister(m).graph(m.Graph, nil)
		l.title = titled("the graph as imported", m, m.Varies)
		return l, nil
	}
	isPlan := view == "plan"
	if isPlan && m.Refusal != nil {
		return nil, m.Err()
	}
	title, lastPass := "the graph optimised for the CPU", ""
	if !slices.Contains(Views, view) {
		title, lastPass = title+" up to the pass "+view, view
	}
	var l *Listing
	err := compile(m, lastPass, isPlan, func(r exec.Routine) {
		c := &compiledLister{lister: newLister(m), slots: map[int]operand{}, isPlan: isPlan}
		l = c.whole(r, m.Graph)
		if l.title = titled(title, m, m.Varies); isPlan {
			l.title, l.buffers = titled("the plan for the CPU", m, true), c.buffers
		}
	})
	return l, err
}

// Kernels returns what a backend says of each kernel of the model.
func Kernels(m *sample.Model, b *kn.Backend) ([]string, error) {
	if m.Graph == nil {
		return nil, m.Err()
	}
	executable, err := exec.Compile(m.Graph, exec.Options{Engine: backend.EngineOf(b), Limits: m.Limits})
	if err != nil {
		return nil, err
	}
	described := executable.Kernels()
	if len(described) == 0 {
		err = errors.New("the model has no kernels: it computes nothing")
	}
	return described, errors.Join(err, executable.Close())
}

func titled(title string, m *sample.Model, dependsOnInputs bool) string {
	title = joined(", with ", title, givenText(m))
	if assumed := m.Assumptions(); dependsOnInputs && assumed != "" {
		return fmt.Sprintf("%s, assuming %s", title, assumed)
	}
	return title
}

func givenText(m *sample.Model) string {
	var parts []string
	given := m.GivenSizes()
	for _, name := range slices.Sorted(maps.Keys(given)) {
		parts = append(parts, fmt.Sprintf("%s=%d", printable.Text(name), given[name]))
	}
	return strings.Join(parts, ", ")
}

// compile prepares the model for one CPU thread, binds it to its sizes if asked to, and describes it.
// If binding fails, that becomes the model's refusal.
func compile(m *sample.Model, lastPass string, binds bool, use func(exec.Routine)) error {
	engine := recorder{backend.EngineOf(cpu.New(cpu.WithThreads(1))), lastPass != ""}
	executable, err := exec.Compile(m.Graph, exec.Options{Engine: engine, LastPass: lastPass, Limits: m.Limits})
	if err != nil {
		return err
	}
	var sizes map[string]int
	if binds {
		sizes = m.Sizes
	}
	routine, err := executable.Describe(sizes)
	if err != nil {
		m.Refusal = err
		err = m.Err()
	} else {
		err = ir.Try(func() { use(routine) })
	}
	return errors.Join(err, executable.Close())
}

// A recorder is the CPU backend, with programs that remember their graphs.
type recorder struct {
	backend.Engine
	onlyRecords bool // the graphs are not ready for kernels
}

type recorded struct {
	backend.Program
	graph *ir.Graph
}

func (r recorder) Prepare(g *ir.Graph, owner *backend.Owner) (backend.Program, error) {
	if r.onlyRecords {
		return recorded{graph: g}, nil
	}
	program, err := r.Engine.Prepare(g, owner)
	if err != nil {
		return nil, err
	}
	return recorded{program, g}, nil
}

func (r recorded) Close() error {
	if r.Program == nil {
		return nil
	}
	return r.Program.Close()
}

func planOf(s exec.Stage) *kernels.Plan {
	return s.Program.(recorded).Program.(interface{ Plan() *kernels.Plan }).Plan()
}

// placementOf returns nil if the sizes of the stage depend on data.
func placementOf(s exec.Stage) *kernels.Placement {
	if s.Bound == nil {
		return nil
	}
	return s.Bound.(interface{ Placement() *kernels.Placement }).Placement()
}

// A cost is what one run takes.
type cost struct {
	kernels, arenaBytes int
	operations          float64
	// open says that data decides some sizes or trips, so that the figures leave a part out.
	open bool
}

// costOf counts the dearer branch of an if, and one trip of a loop whose trips data decides.
// Stages take turns with one arena, so the largest need is its size.
func costOf(r exec.Routine) (total cost) {
	for _, s := range r.Stages {
		if s.Program != nil {
			steps, placement := planOf(s).Steps, placementOf(s)
			total.kernels, total.open = total.kernels+len(steps), total.open || placement == nil
			if placement != nil {
				total.arenaBytes = max(total.arenaBytes, s.Bound.ArenaBytes())
				for _, step := range steps {
					total.operations += placement.Event(step).Operations
				}
			}
		}
		for _, c := range s.Controls {
			var operations float64
			for _, body := range c.Bodies {
				part := costOf(body)
				total.kernels, total.arenaBytes = total.kernels+part.kernels, max(total.arenaBytes, part.arenaBytes)
				operations, total.open = max(operations, part.operations), total.open || part.open || c.Trips < 0
			}
			if c.Kind == "loop" && c.Trips >= 0 {
				operations *= float64(c.Trips)
			}
			total.operations += operations
		}
	}
	return total
}

// joined returns the parts that are not empty, with a separator between them.
func joined(separator string, parts ...string) string {
	return strings.Join(slices.DeleteFunc(slices.Clone(parts), func(part string) bool { return part == "" }), separator)
}
