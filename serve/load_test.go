package serve

import (
	"errors"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/kn/kn"
	"github.com/kn/kn/internal/testing/texttest"
)

func TestAChangedModelIsSwappedAndABrokenOneIsNot(t *testing.T) {
	path, body := save(t, "", lookup(10)), indices("[1,1]", "[1]")
	s := start(t, Config{Models: append(only(path), Model{Name: "steady", Path: save(t, "", lookup(1))})})
	old, release := s.slots[0].peek(), s.hold()
	var inFlight sync.WaitGroup
	inFlight.Go(func() { s.expect(200, `"data":[10]`, inferPath, body) })
	s.await(firstRun)

	save(t, path, lookup(20))
	if err := s.Load(t.Context()); err != nil {
		t.Fatal(err)
	}
	s.expect(200, `"data":[20]`, inferPath, body)
	release()
	inFlight.Wait()

	save(t, path, lookup(30)[:40])
	if err := s.Load(t.Context()); err == nil || !strings.Contains(err.Error(), `model "m"`) {
		t.Errorf("half a file gave %v", err)
	}
	s.expect(200, `"data":[20]`, inferPath, body)
	s.expect(200, "", "/v2/health/ready", "")
	s.expect(200, `kn_model_loads_total{model="m",result="failed"} 1
kn_model_loads_total{model="m",result="loaded"} 2
kn_model_loads_total{model="steady",result="failed"} 0
kn_model_loads_total{model="steady",result="loaded"} 1`, "/metrics", "")
	if _, err := old.graph.Run(t.Context(), nil); !errors.Is(err, kn.ErrClosed) {
		t.Errorf("the old model is not closed: %v", err)
	}
}

func TestAnyFileOfATextModelCounts(t *testing.T) {
	folder := texttest.Embedder(t)
	s := start(t, Config{Models: only(filepath.Join(folder, "onnx", "model.onnx"))})
	mean := s.expect(200, "", "/v1/embeddings", `{"input":"abc"}`)
	save(t, filepath.Join(folder, "Pooling", "config.json"), []byte(`{"pooling_mode_cls_token":true}`))
	if err := s.Load(t.Context()); err != nil {
		t.Fatal(err)
	}
	first := s.expect(200, "", "/v1/embeddings", `{"input":"abc"}`)
	if first == mean {
		t.Error("the new pooling is not in use")
	}
	words := filepath.Join(folder, "tokenizer.json")
	for _, damage := range []func(){func() { save(t, words, []byte("{")) }, func() { _ = os.Remove(words) }} {
		if damage(); s.Load(t.Context()) == nil {
			t.Error("a model with no tokenizer has replaced the embedder")
		}
		s.expect(200, first, "/v1/embeddings", `{"input":"abc"}`)
	}
}

func TestStoppingFinishesTheRequestsInFlight(t *testing.T) {
	s := start(t, Config{Models: only(save(t, "", lookup(10)))})
	release := s.hold()
	var all sync.WaitGroup
	all.Go(func() { s.expect(200, `"data":[10]`, inferPath, indices("[1,1]", "[1]")) })
	s.await(firstRun)
	stopping := make(chan struct{})
	s.onShutdown(stopping)
	all.Go(s.stop)
	<-stopping
	release()
	all.Wait()
}

// onShutdown closes a channel once the server drops a connection that is idle, as it does when it starts to stop.
func (s *server) onShutdown(done chan struct{}) {
	c := s.dial()
	sendThenRead(s.t, c, "GET /v2 HTTP/1.1\r\nHost: localhost\r\n\r\n")
	go func(c net.Conn) {
		defer close(done)
		_ = c.SetDeadline(time.Now().Add(time.Minute))
		if _, err := io.ReadAll(c); err != nil {
			s.t.Error(err)
		}
	}(c)
}
