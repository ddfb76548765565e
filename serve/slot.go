package serve

import (
	"errors"
	"net/http"
	"slices"
	"sync"

	"github.com/kn/kn/serve/internal/refusal"
)

// A slot is a name that is served, and the edition of the model that now answers to it.
type slot struct {
	Model
	metrics *modelMetrics

	mutex   sync.RWMutex
	current *edition // nil before the first load, and after Close

	retiring   sync.WaitGroup // for the edition before, until it is closed
	closeError error
}

// use returns the current edition, or nil. It stays open until release is called on it.
func (s *slot) use() *edition {
	s.mutex.RLock()
	defer s.mutex.RUnlock()
	if s.current != nil {
		s.current.users.Add(1)
	}
	return s.current
}

// peek returns the current edition for a look at what does not change, or nil.
func (s *slot) peek() *edition {
	s.mutex.RLock()
	defer s.mutex.RUnlock()
	return s.current
}

// replace gives later requests to next. The old edition is closed once it has finished those that it has.
func (s *slot) replace(next *edition) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	old := s.current
	if s.current = next; old != nil {
		s.retiring.Go(func() {
			old.users.Wait()
			err := old.close()
			s.mutex.Lock()
			defer s.mutex.Unlock()
			s.closeError = errors.Join(s.closeError, err)
		})
	}
}

func (h *Handler) isReady() bool {
	return !slices.ContainsFunc(h.slots, func(s *slot) bool { return s.peek() == nil })
}

// onlyVersion is the version of every model. Triton's clients often ask for it.
const onlyVersion = "1"

// find notes which model the request is for.
func (x *exchange) find(name, version string) error {
	at := slices.IndexFunc(x.slots, func(s *slot) bool { return s.Name == name })
	if at < 0 {
		return refusal.New(http.StatusNotFound, "there is no model %.200q: /v1/models lists them", name).
			Coded("model_not_found").In("model")
	}
	if x.slot = x.slots[at]; version != "" && version != onlyVersion {
		return refusal.New(http.StatusNotFound, "the model %q has no version %.40q, only %s", name, version, onlyVersion)
	}
	return nil
}

// use returns the model that find has found. The caller releases it.
func (x *exchange) use() (*edition, error) {
	if e := x.slot.use(); e != nil {
		return e, nil
	} else if x.closed.Load() {
		return nil, refusal.Unavailable("the server is shutting down")
	}
	return nil, refusal.Unavailable("the model %q is not loaded yet", x.slot.Name)
}
