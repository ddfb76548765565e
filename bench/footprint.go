package main

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"time"

	"github.com/kn/kn/internal/verify/measure"
)

// jobVariable holds a footprintJob, which the process carries out in place of its usual work.
const jobVariable = "KN_BENCH_FOOTPRINT"

type footprintJob struct {
	Job    job
	Engine int
}

// A footprint is what it costs a new process to use a model.
type footprint struct {
	Load          time.Duration // from opening the file to the end of the first run
	PeakMegabytes float64
}

// measureFootprint starts this program again, to run one engine alone.
func measureFootprint(j job, engine int) (f footprint, err error) {
	self, err := os.Executable()
	if err != nil {
		return f, err
	}
	request, err := json.Marshal(footprintJob{j, engine})
	if err != nil {
		return f, err
	}
	var complaint strings.Builder
	child := exec.Command(self)
	child.Env, child.Stderr = append(os.Environ(), jobVariable+"="+string(request)), &complaint
	reply, err := child.Output()
	if err != nil {
		return f, fmt.Errorf("%w: %s", err, strings.TrimSpace(complaint.String()))
	}
	err = json.Unmarshal(reply, &f)
	return f, err
}

// reportFootprint is the child's side of measureFootprint.
func reportFootprint(request string, reply io.Writer) error {
	var asked footprintJob
	if err := json.Unmarshal([]byte(request), &asked); err != nil {
		return err
	}
	if asked.Engine == ofORT {
		if _, err := startORT(); err != nil {
			return err
		}
	}
	inputs, outputs, err := asked.Job.tensors()
	if err != nil {
		return err
	}
	start := time.Now()
	s, err := engines[asked.Engine].open(asked.Job, inputs, outputs)
	if err != nil {
		return err
	}
	defer s.Close()
	if err := s.Run(); err != nil {
		return err
	}
	f := footprint{Load: time.Since(start)}
	// ONNX Runtime lays out its memory for good on the second run.
	if err := s.Run(); err != nil {
		return err
	}
	if f.PeakMegabytes, err = measure.PeakMegabytes(); err != nil {
		return err
	}
	return json.NewEncoder(reply).Encode(f)
}
