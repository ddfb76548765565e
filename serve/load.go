package serve

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/kn/kn"
	"github.com/kn/kn/text"
)

// Load loads each model that is not yet loaded, or whose files have changed. Requests go on meanwhile, and each is
// answered wholly by the old model or the new. A model that fails to load stays as it was, and the error names it.
func (h *Handler) Load(ctx context.Context) error {
	h.loading.Lock()
	defer h.loading.Unlock()
	if h.closed.Load() {
		return fmt.Errorf("the handler is %w", kn.ErrClosed)
	}
	sources, errs, weights := make([]source, len(h.slots)), make([]error, len(h.slots)), make([]int64, len(h.slots))
	for i, s := range h.slots {
		sources[i], errs[i] = h.locate(ctx, s.Path)
		if weights[i] = sources[i].weights.size(); s.peek() != nil { // the old one stays if the new one is broken
			weights[i] = max(weights[i], s.peek().weights.size())
		}
	}
	for i, share := range h.division.shares(weights) {
		s := h.slots[i]
		if errs[i] == nil {
			errs[i] = h.loadSlot(ctx, s, sources[i], share)
		}
		if errs[i] != nil {
			s.metrics.failed.Inc()
			errs[i] = fmt.Errorf("model %q: %w", s.Name, errs[i])
		}
	}
	return errors.Join(errs...)
}

// A source is where a model's files are, and how they were before it was loaded.
type source struct {
	path, file     string
	kind           text.Kind
	stamp, weights stamp
}

func (h *Handler) locate(ctx context.Context, path string) (s source, err error) {
	if s.path = path; h.config.Locate != nil {
		if s.path, err = h.config.Locate(ctx, path); err != nil {
			return s, err
		}
	}
	if s.file, err = text.ModelFile(s.path); err != nil {
		return s, err
	}
	s.kind, err = text.KindOf(s.path)
	s.weights = weightsOf(s.file, h.config.ModelLimits)
	if s.stamp = s.weights; s.kind != text.None {
		s.stamp = s.weights.withConfiguration(s.file)
	}
	return s, err
}

func (h *Handler) loadSlot(ctx context.Context, s *slot, from source, memory int64) error {
	old := s.peek()
	if old != nil && old.stamp.same(from.stamp) {
		return nil
	}
	s.retiring.Wait() // so that there are never more than two editions in memory
	if err := ctx.Err(); err != nil {
		return err
	}
	start := time.Now()
	next := &edition{source: from, slot: s, config: &h.config}
	if err := next.open(memory, old); err != nil {
		return errors.Join(err, next.close())
	}
	s.replace(next)
	s.metrics.loaded.Inc()
	h.config.Logger.InfoContext(ctx, "loaded", "model", s.Name, "file", from.file, "serves", next.serves(),
		"milliseconds", time.Since(start).Milliseconds())
	if next.noText != nil {
		h.config.Logger.WarnContext(ctx, "the model takes only tensors", "model", s.Name, "error", next.noText)
	}
	return nil
}
