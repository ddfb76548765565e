package serve

import (
	"context"
	"fmt"
	"math"
	"runtime"
	"slices"
	"strconv"

	"github.com/kn/kn"
	"github.com/kn/kn/dtype"
	"github.com/kn/kn/serve/internal/batch"
	"github.com/kn/kn/serve/internal/oip"
	"github.com/kn/kn/serve/internal/refusal"
	"github.com/kn/kn/tensor"
)

// A tensorModel runs requests of the Open Inference Protocol.
type tensorModel struct {
	*kn.Model
	inputs, outputs []kn.Port
	mayJoin         bool
	queue           *batch.Queue[*run]
}

// A run is the work of one request.
type run struct {
	inputs, outputs kn.Tensors
	rows            int
}

func newTensorModel(m *kn.Model, limits Limits, metrics *modelMetrics) *tensorModel {
	t := &tensorModel{Model: m, inputs: m.Inputs(), outputs: m.Outputs(), mayJoin: limits.BatchRows > 1 && m.RowsAreIndependent()}
	t.queue = batch.New(limits.forQueue(t.mayJoin), metrics, t.runAll)
	return t
}

// forQueue allows a run for each core; or fewer where those that wait are joined, since a batch can use several cores.
// There are always two, so that one long run does not hold up all others.
func (l Limits) forQueue(mayJoin bool) batch.Limits {
	slots := runtime.GOMAXPROCS(0)
	if mayJoin {
		slots /= 4
	}
	return batch.Limits{Slots: max(2, slots), Waiting: l.Queue, Rows: l.BatchRows, Bytes: batchBytes}
}

// infer answers a request for the model that find has found.
func (x *exchange) infer(ctx context.Context, request *oip.Request) (oip.Response, error) {
	response := oip.Response{ID: request.ID, Model: x.slot.Name, Version: onlyVersion}
	e, err := x.use()
	if err != nil {
		return response, err
	}
	defer e.release()
	m, err := e.tensors()
	if err != nil {
		return response, err
	}
	wanted, err := m.choose(request)
	if err != nil {
		return response, err
	}
	all, answer, err := m.forecast(request.Inputs, wanted)
	if err != nil {
		return response, err
	} else if err := x.checkAnswer(answer); err != nil {
		return response, err
	}
	job, copies := m.jobFor(request.Inputs, all), int64(0)
	if job.Key != "" {
		copies = job.Bytes
	}
	if err := x.memory.Take(all + copies); err != nil {
		return response, err
	} else if err := m.queue.Do(ctx, job); err != nil {
		return response, err
	}
	x.memory.Give(copies)

	// Data may decide sizes, so only now is the answer known.
	response.Outputs, answer = m.collect(job.Work.outputs, wanted)
	if err := x.checkAnswer(answer); err != nil {
		return response, err
	}
	return response, x.memory.Take(max(0, answer-all))
}

func (m *tensorModel) port(name string) int {
	return slices.IndexFunc(m.outputs, func(p kn.Port) bool { return p.Name == name })
}

// choose returns the outputs that a request wants.
func (m *tensorModel) choose(request *oip.Request) (wanted []oip.Output, err error) {
	for i, output := range request.Outputs {
		if m.port(output.Name) < 0 {
			return nil, refusal.Bad("unknown output %.200q: the model's outputs are %v", output.Name, m.outputs)
		} else if slices.ContainsFunc(request.Outputs[:i], func(o oip.Output) bool { return o.Name == output.Name }) {
			return nil, refusal.Bad("the output %q is asked for twice", output.Name)
		}
	}
	if len(request.Outputs) > 0 {
		return request.Outputs, nil
	}
	for _, port := range m.outputs {
		wanted = append(wanted, oip.Output{Name: port.Name, Binary: request.Binary})
	}
	return wanted, nil
}

// forecast checks the inputs, and returns the bytes of all outputs and of the wanted ones, as far as sizes tell.
func (m *tensorModel) forecast(inputs kn.Tensors, wanted []oip.Output) (all, answer int64, err error) {
	shapes, err := m.OutputShapes(inputs)
	const beyondAnyLimit = 1 << 50
	for _, port := range m.outputs {
		size := float64(max(1, port.DType.Size()))
		for _, n := range shapes[port.Name] {
			size = min(size*float64(max(n, 0)), beyondAnyLimit)
		}
		all = min(all+int64(size), math.MaxInt64/4)
		if slices.ContainsFunc(wanted, func(o oip.Output) bool { return o.Name == port.Name }) {
			answer = min(answer+int64(size), all)
		}
	}
	return all, answer, err
}

// collect returns the wanted results, with one for each item of a sequence, and their size.
func (m *tensorModel) collect(results kn.Tensors, wanted []oip.Output) (outputs []oip.Output, size int64) {
	for _, output := range wanted {
		port := m.outputs[m.port(output.Name)]
		for i := 0; (i == 0 || port.IsSequence) && results[port.Item(i)] != nil; i++ {
			output.Name, output.Tensor = port.Item(i), results[port.Item(i)]
			outputs, size = append(outputs, output), size+oip.Size(output.Tensor)
		}
	}
	return outputs, size
}

// jobFor gives the same key to requests whose inputs differ only in their number of rows.
func (m *tensorModel) jobFor(inputs kn.Tensors, outputBytes int64) batch.Job[*run] {
	alone := batch.Job[*run]{Work: &run{inputs: inputs}}
	if !m.mayJoin || len(inputs) != len(m.inputs) { // the proof is not about a run that overrides a default
		return alone
	}
	job, key := alone, make([]byte, 0, 64)
	job.Bytes = outputBytes
	for i, port := range m.inputs {
		t := inputs[port.Name]
		if t == nil {
			return alone
		}
		dims := t.Dims()
		if len(dims) == 0 || dims[0] == 0 || i > 0 && dims[0] != job.Rows {
			return alone
		}
		job.Rows, job.Bytes = dims[0], job.Bytes+oip.Size(t)
		key = append(key, ';', byte(t.DType()))
		for _, size := range dims[1:] {
			key = strconv.AppendInt(append(key, ','), int64(size), 10)
		}
	}
	if job.Bytes >= batchBytes {
		return alone
	}
	job.Key, job.Work.rows = string(key), job.Rows
	return job
}

func (m *tensorModel) runAll(ctx context.Context, runs []*run) (err error) {
	if len(runs) == 1 {
		runs[0].outputs, err = m.Run(ctx, runs[0].inputs)
		return err
	}
	rows, inputs := 0, kn.Tensors{}
	for _, r := range runs {
		rows += r.rows
	}
	for _, port := range m.inputs {
		inputs[port.Name] = joinRows(runs, port.Name, rows)
	}
	outputs, err := m.Run(ctx, inputs)
	if err != nil {
		return err
	}
	start := 0
	for _, r := range runs {
		r.outputs = make(kn.Tensors, len(outputs))
		for name, t := range outputs {
			// A copy, or else a slow client would keep the whole batch in memory.
			if r.outputs[name] = t.Slice(0, start, start+r.rows, 1).Clone(); r.outputs[name].Err() != nil || t.Dims()[0] != rows {
				return fmt.Errorf("the output %q does not have the batch's %d rows", name, rows)
			}
		}
		start += r.rows
	}
	return nil
}

func joinRows(runs []*run, input string, rows int) *tensor.Tensor {
	first := runs[0].inputs[input]
	dims := append([]int{rows}, first.Dims()[1:]...)
	if first.DType() == dtype.String {
		var all []string
		for _, r := range runs {
			values, _ := tensor.Strings(r.inputs[input]) // they have one key, and so one type
			all = append(all, values...)
		}
		return tensor.OfStrings(all, dims...)
	}
	joined := tensor.Zeros(first.DType(), dims...)
	rest := oip.Bytes(joined)
	for _, r := range runs {
		rest = rest[copy(rest, oip.Bytes(r.inputs[input])):]
	}
	return joined
}
