package serve

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"

	"github.com/kn/kn"
	"github.com/kn/kn/internal/layout"
	"github.com/kn/kn/serve/internal/batch"
	"github.com/kn/kn/serve/internal/refusal"
	"github.com/kn/kn/text"
)

// An edition is a model as it was loaded at one time.
type edition struct {
	source
	slot   *slot
	config *Config
	users  sync.WaitGroup

	// At most one of these three is set. Its requests go through a queue.
	embedder   *text.Embedder
	reranker   *text.Reranker
	generator  *text.Generator
	queue      *batch.Queue[textJob]
	embeddings *batch.Queue[*embedding]
	words      io.Closer // whichever it is
	noText     error     // why none is, although the model has a tokenizer

	// A model of text is opened a second time for tensors, and so only when a client first wants that.
	graphMutex  sync.Mutex
	graph       *tensorModel
	graphMemory int64
}

func (e *edition) release() { e.users.Done() }

func (e *edition) options(memory int64) []kn.Option {
	set := e.config.ModelLimits
	set.MemoryBytes = memory
	return []kn.Option{kn.WithBackend(e.config.Backend), kn.WithLimits(set)}
}

// open loads what will replace old, which may be nil.
func (e *edition) open(memory int64, old *edition) error {
	if weights := e.weights.size(); memory > 3*weights {
		e.graphMemory = weights + (memory-2*weights)/4
	}
	err := e.openText(memory - e.graphMemory)
	hadText := old != nil && old.words != nil
	switch {
	case err != nil && !hadText && e.mayBeOnlyTensors(err):
		e.noText = err
	case err != nil:
		return err
	case e.words == nil && hadText:
		return fmt.Errorf("it was a model for %v, and its files no longer say so", old.kind)
	case e.words != nil && (old == nil || !old.hasGraph() || e.graphMemory == 0):
		return nil
	}
	if e.words == nil {
		e.graphMemory = memory
	}
	return e.openGraph()
}

// mayBeOnlyTensors tells a model that is damaged from one that has a tokenizer for some other task, such as tagging.
func (e *edition) mayBeOnlyTensors(err error) bool {
	return errors.Is(err, errors.ErrUnsupported) || e.kind == text.Embedding && layout.IsModel(e.slot.Path)
}

func (e *edition) openText(memory int64) (err error) {
	options := append(slices.Clone(e.slot.TextOptions), text.WithModelOptions(e.options(memory)...))
	limits := e.config.Limits.forQueue(false)
	switch e.kind {
	case text.Embedding:
		if e.embedder, err = text.OpenEmbedder(e.path, options...); err == nil {
			e.words, e.embeddings = e.embedder, batch.New(limits, e.slot.metrics, e.embedAll)
		}
	case text.Reranking:
		if e.reranker, err = text.OpenReranker(e.path, options...); err == nil {
			e.words = e.reranker
		}
	case text.Generation:
		if e.generator, err = text.OpenGenerator(e.path, options...); err == nil {
			e.words, limits.Slots = e.generator, e.config.Limits.Generations
		}
	}
	e.queue = batch.New(limits, e.slot.metrics, runText)
	return err
}

func (e *edition) openGraph() error {
	m, err := kn.Open(e.file, e.options(e.graphMemory)...)
	if err == nil {
		e.graph = newTensorModel(m, e.config.Limits, e.slot.metrics)
	}
	return err
}

func (e *edition) hasGraph() bool {
	e.graphMutex.Lock()
	defer e.graphMutex.Unlock()
	return e.graph != nil
}

func (e *edition) tensors() (*tensorModel, error) {
	e.graphMutex.Lock()
	defer e.graphMutex.Unlock()
	var err error
	switch {
	case e.graph != nil:
	case e.graphMemory == 0:
		err = refusal.TooLarge("the server has memory to serve %q for %v, but not for tensors as well", e.slot.Name, e.kind)
	case e.weights.isStale():
		err = refusal.Unavailable("the files of %q have changed, and it takes no tensors until it is loaded again", e.slot.Name)
	default:
		err = e.openGraph()
	}
	return e.graph, err
}

func (e *edition) serves() string {
	if e.words == nil {
		return "tensors"
	}
	return e.kind.String()
}

func (e *edition) close() (err error) {
	if e.words != nil {
		err = e.words.Close()
	}
	if e.graph != nil {
		err = errors.Join(err, e.graph.Close())
	}
	return err
}
