package emulator

import (
	"runtime"
	"strings"

	"github.com/kn/kn/internal/cuda/driver"
)

type capture struct {
	work    []work
	invalid error // set by a forbidden call, which ruins the capture even if its error is ignored
}

// goroutine identifies the caller, standing in for the thread that a real capture is tied to.
func goroutine() string {
	var trace [32]byte
	id, _, _ := strings.Cut(string(trace[:runtime.Stack(trace[:], false)]), "[")
	return id
}

// refuse rejects a call that is not allowed during the stream's capture.
func (s *stream) refuse(call string) error {
	s.capture.invalid = failure("Capture", driver.CaptureInvalidated, "%s was called during it", call)
	return failure(call, driver.CaptureUnsupported, "not permitted during a capture")
}

func (c *context) record(s *stream, added []work) error {
	for _, w := range added {
		if w.host != nil && !c.isPinned(w.host) {
			return s.refuse(w.call + " with memory that is not pinned")
		}
	}
	s.capture.work = append(s.capture.work, added...)
	return s.capture.invalid
}

func (c *context) Capture(h driver.Stream, record func() error) (g driver.Graph, err error) {
	var s *stream
	caller, captured := goroutine(), &capture{}
	err = c.outsideCapture("Capture", func() (err error) {
		if s, err = c.streams.get("Capture", h); err != nil {
			return err
		}
		if s.capture != nil {
			return s.refuse("Capture")
		}
		s.capture, c.capturing[caller] = captured, s
		return nil
	})
	if err != nil {
		return 0, err
	}
	defer func() {
		c.emulator.mu.Lock()
		defer c.emulator.mu.Unlock()
		s.capture = nil
		delete(c.capturing, caller)
	}()
	if err := record(); err != nil {
		return 0, err
	}
	err = c.locked(func() error {
		if captured.invalid == nil {
			g = c.graphs.add(captured.work)
			c.emulator.stats.GraphsCaptured++
		}
		return captured.invalid
	})
	return g, err
}

func (c *context) LaunchGraph(s driver.Stream, g driver.Graph) error {
	return c.enqueue("LaunchGraph", s, func(s *stream) ([]work, error) {
		if s.capture != nil {
			return nil, s.refuse("LaunchGraph")
		}
		graph, err := c.graphs.get("LaunchGraph", g)
		if err != nil {
			return nil, err
		}
		for _, w := range graph {
			if w.host != nil && !c.isPinned(w.host) || w.module != nil && w.module.unloaded {
				return nil, failure("LaunchGraph", driver.InvalidValue, "what its %s uses has been freed", w.call)
			}
		}
		c.emulator.stats.GraphLaunches++
		return graph, nil
	})
}

func (c *context) DestroyGraph(g driver.Graph) error {
	return c.outsideCapture("DestroyGraph", func() error {
		_, err := c.graphs.remove("DestroyGraph", g)
		return err
	})
}
