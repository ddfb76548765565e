package main

import (
	"context"

	"github.com/kn/kn"
	"github.com/kn/kn/internal/verify/cases"
)

// A job is a model, a data set and a number of threads. It can be sent to another process as JSON.
type job struct {
	Model, DataSet  string
	Inputs, Outputs []string
	Threads         int
}

// tensors returns the job's inputs, and outputs of the right types and sizes for an engine to fill.
func (j job) tensors() (inputs, outputs kn.Tensors, err error) {
	if inputs, err = cases.ReadInputs(j.DataSet, cases.Ports(j.Inputs...), nil); err != nil {
		return nil, nil, err
	}
	if outputs, err = cases.ReadOutputs(j.DataSet, cases.Ports(j.Outputs...)); err != nil {
		return nil, nil, err
	}
	for _, expected := range outputs {
		// An engine that wrote nothing must not be left with the right answer.
		clear(bytesOf(expected))
	}
	return inputs, outputs, nil
}

// A session is a model in one engine, tied to its inputs and outputs.
type session interface {
	Run() error
	Close() error
}

type engine struct {
	name string
	open func(j job, inputs, outputs kn.Tensors) (session, error)
}

// The positions in engines, and in whatever holds one figure for each.
const (
	ofKN = iota
	ofORT
)

var engines = [...]engine{ofKN: {"kn", openKN}, ofORT: {"ORT", openORT}}

type knSession struct {
	*kn.Model
	inputs, outputs kn.Tensors
}

func openKN(j job, inputs, outputs kn.Tensors) (session, error) {
	model, err := kn.Open(j.Model, kn.WithThreads(j.Threads))
	if err != nil {
		return nil, err
	}
	return &knSession{model, inputs, outputs}, nil
}

func (s *knSession) Run() error { return s.RunInto(context.Background(), s.inputs, s.outputs) }
