package main

import (
	"context"
	"errors"
	"io"
	"log"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/kn/kn"
)

// A faulty model does something more after each run.
type faulty struct {
	*kn.Model
	after func(outputs kn.Tensors, err error) error
}

func (f faulty) RunInto(ctx context.Context, inputs, outputs kn.Tensors) error {
	return f.after(outputs, f.Model.RunInto(ctx, inputs, outputs))
}

func TestEachCheckCanFail(t *testing.T) {
	log.SetOutput(io.Discard)
	l, paths, err := builtIn(t.TempDir(), 3)
	if err != nil {
		t.Fatal(err)
	}
	var hoard sync.Map
	leak := func(makeOne func() any) func(kn.Tensors, error) error {
		return func(_ kn.Tensors, err error) error {
			hoard.Store(new(int), makeOne())
			return err
		}
	}
	memory := leak(func() any { return make([]byte, megabyte/8) })
	for _, c := range []struct {
		complaint string
		reopens   bool
		after     func(kn.Tensors, error) error
	}{
		{"a result is wrong", false, func(outputs kn.Tensors, err error) error {
			if err == nil {
				outputs["y"] = outputs["y"].Flip(0).Flip(1).Flip(2)
			}
			return err
		}},
		{"a sound run failed", true, func(kn.Tensors, error) error { return context.Canceled }},
		{"did not give the error", false, func(_ kn.Tensors, err error) error {
			if errors.Is(err, kn.ErrInput) {
				return nil
			}
			return err
		}},
		{"the heap grew", false, memory},
		{"closed models left", true, memory},
		{"the goroutines went", true, leak(func() any { go func() { <-t.Context().Done() }(); return nil })},
		{"the open files went", true, leak(func() any {
			file, _ := os.Open(paths[0])
			t.Cleanup(func() { file.Close() })
			return file
		})},
	} {
		t.Run(c.complaint, func(t *testing.T) {
			if strings.Contains(c.complaint, "files") && openFiles() == 0 {
				t.Skip("this system does not list open files")
			}
			open := func(int) (model, error) {
				m, err := kn.Open(paths[0])
				return faulty{m, c.after}, err
			}
			m, err := open(0)
			if err != nil {
				t.Fatal(err)
			}
			defer m.Close()
			if c.reopens {
				err = l.reopen(open, 4)
			} else {
				err = l.share(m, 2, 100)
			}
			if hoard.Clear(); err == nil || !strings.Contains(err.Error(), c.complaint) {
				t.Errorf("the soak gave %v", err)
			}
		})
	}
}
