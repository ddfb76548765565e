package bulk

import (
	"context"
	"errors"
	"fmt"
	"math/bits"
	"slices"

	"github.com/kn/kn"
	"github.com/kn/kn/dtype"
	"github.com/kn/kn/shape"
	"github.com/kn/kn/text"
)

// A model is whatever turns rows into results. The first axis of each output is the rows.
type model struct {
	inputs, outputs []kn.Port
	// joins says that several rows can go in one run, and mostRows how many are worth taking at a time.
	joins    bool
	mostRows int
	run      func(context.Context, kn.Tensors) (kn.Tensors, error)
	close    func() error
}

var rowsAxis = shape.Symbol("rows")

func (j *Job) openModel() (m *model, err error) {
	if err := j.check(); err != nil {
		return nil, err
	}
	options := []kn.Option{kn.WithLimits(j.Limits)}
	if j.Backend != nil {
		options = append(options, kn.WithBackend(j.Backend))
	}
	if j.Text.Column != "" {
		m, err = j.Text.open(j.Model, options)
	} else {
		m, err = openTensorModel(j.Model, append(options, kn.WithOutputs(j.Outputs...)))
	}
	if err != nil {
		return nil, err
	}
	if len(j.Columns) > 0 && len(m.inputs) > 1 {
		err = fmt.Errorf("columns can be listed only for a model with one input, and this has %v", m.inputs)
	} else if j.Top > 0 {
		err = m.keepBest(j.Top, j.Labels)
	}
	if err != nil {
		return nil, errors.Join(err, m.close())
	}
	return m, nil
}

func openTensorModel(path string, options []kn.Option) (*model, error) {
	file, err := text.ModelFile(path)
	if err != nil {
		return nil, err
	}
	opened, err := kn.Open(file, options...)
	if err != nil {
		return nil, err
	}
	m := &model{inputs: opened.Inputs(), outputs: opened.Outputs(), joins: opened.RowsAreIndependent(), close: opened.Close}
	if err := m.checkPorts(); err != nil {
		return nil, errors.Join(fmt.Errorf("%s: %w", file, err), opened.Close())
	}
	// A row that runs alone is a batch of one. An output that has no axis for that is given one.
	alone, lacksAxis := map[string]shape.Size{}, map[string]bool{}
	for _, port := range m.inputs {
		if len(port.Shape) > 0 {
			if name, isSymbol := port.Shape[0].Name(); isSymbol {
				alone[name] = shape.Fixed(1)
			}
		}
	}
	m.outputs = slices.Clone(m.outputs)
	for i, port := range m.outputs {
		if !m.joins && (len(port.Shape) == 0 || port.Shape[0].Substitute(alone) != shape.Fixed(1)) {
			m.outputs[i].Shape, lacksAxis[port.Name] = append(shape.Shape{rowsAxis}, port.Shape...), true
		}
	}
	m.run = func(ctx context.Context, inputs kn.Tensors) (kn.Tensors, error) {
		outputs, err := opened.Run(ctx, inputs)
		for name, t := range outputs {
			if lacksAxis[name] {
				outputs[name] = t.Reshape(append([]int{1}, t.Dims()...)...)
			}
		}
		return outputs, err
	}
	m.mostRows = m.rowsAtATime()
	return m, nil
}

func (m *model) checkPorts() error {
	if len(m.inputs) == 0 {
		return errors.New("it has no input for rows to feed")
	}
	for _, port := range slices.Concat(m.inputs, m.outputs) {
		if port.IsSequence || port.IsOptional {
			return fmt.Errorf("%q is a sequence or an optional, and a column for that is %w", port.Name, errors.ErrUnsupported)
		}
	}
	for _, port := range m.outputs {
		if port.AnyRank || !port.DType.Valid() {
			return fmt.Errorf("the output %q has no stated type or rank, and a column for that is %w", port.Name, errors.ErrUnsupported)
		}
	}
	return nil
}

// rowsAtATime goes by the shapes and not by timing, so that each row is always run with the same others, and rounds alike.
func (m *model) rowsAtATime() int {
	const mostRows, fewestRows, mostValues, openSize = 2048, 4, 1 << 17, 1024
	values := 1
	for _, port := range slices.Concat(m.inputs, m.outputs) {
		count := 1
		for axis, size := range port.Shape {
			if n, isFixed := size.Int(); isFixed {
				count = min(count*min(n, mostValues), mostValues)
			} else if axis > 0 {
				count = min(count*openSize, mostValues)
			}
		}
		if values += count; port.DType == dtype.String {
			values += 64
		}
	}
	return min(max(powerOfTwoWithin(mostValues/int64(values)), fewestRows), mostRows)
}

func powerOfTwoWithin(n int64) int { return 1 << (bits.Len64(uint64(min(max(n, 1), 1<<30))) - 1) }
