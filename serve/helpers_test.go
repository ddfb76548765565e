package serve

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/testing/onnxtest"
)

// A server listens on loopback until its test ends.
type server struct {
	*Handler
	t       *testing.T
	address string
	client  *http.Client
	log     lockedBuffer
	stop    func() // returns when Serve has
}

type lockedBuffer struct {
	sync.Mutex
	text bytes.Buffer
}

func (b *lockedBuffer) Write(p []byte) (int, error) {
	b.Lock()
	defer b.Unlock()
	return b.text.Write(p)
}

func startUnloaded(t *testing.T, config Config) *server {
	t.Helper()
	s := &server{t: t, client: &http.Client{Transport: &http.Transport{}}}
	config.Logger = slog.New(slog.NewJSONHandler(&s.log, &slog.HandlerOptions{Level: slog.LevelDebug}))
	var err error
	if s.Handler, err = New(config); err != nil {
		t.Fatal(err)
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	served := make(chan error)
	go func() { served <- s.Serve(ctx, listener, nil) }()
	s.address, s.stop = listener.Addr().String(), sync.OnceFunc(func() {
		s.client.CloseIdleConnections()
		cancel()
		if err := <-served; err != nil {
			t.Error(err)
		}
	})
	t.Cleanup(func() {
		s.stop()
		if err := s.Close(); err != nil || s.requestsPool.Used() != 0 {
			t.Errorf("closing gave %v, and requests hold %d bytes", err, s.requestsPool.Used())
		}
	})
	return s
}

func start(t *testing.T, config Config) *server {
	t.Helper()
	s := startUnloaded(t, config)
	if err := s.Load(t.Context()); err != nil {
		t.Fatal(err)
	}
	return s
}

func only(path string) []Model { return []Model{{Name: "m", Path: path}} }

// request is a POST if it has a body. headers has names and values in turn.
func request(ctx context.Context, url, body string, headers ...string) *http.Request {
	method := http.MethodGet
	if body != "" {
		method = http.MethodPost
	}
	r, _ := http.NewRequestWithContext(ctx, method, url, strings.NewReader(body))
	for i := 0; i < len(headers); i += 2 {
		r.Header.Set(headers[i], headers[i+1])
	}
	return r
}

// ask returns the status and the body, as in "200 {...}", or else the error.
func (s *server) ask(ctx context.Context, path, body string, headers ...string) string {
	response, err := s.client.Do(request(ctx, "http://"+s.address+path, body, headers...))
	if err != nil {
		return err.Error()
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if err != nil {
		return err.Error()
	}
	return fmt.Sprintf("%d %s", response.StatusCode, text)
}

func (s *server) expect(status int, part, path, body string, headers ...string) string {
	s.t.Helper()
	got := s.ask(s.t.Context(), path, body, headers...)
	if !strings.HasPrefix(got, fmt.Sprint(status, " ")) || !strings.Contains(got, part) {
		s.t.Errorf("%s %.200s: got %.600s, want %d and %s", path, body, got, status, part)
	}
	return got[4:]
}

// await returns once the metrics have a line.
func (s *server) await(line string) {
	s.t.Helper()
	for start := time.Now(); !strings.Contains(s.ask(s.t.Context(), "/metrics", ""), line+"\n"); time.Sleep(time.Millisecond) {
		if time.Since(start) > time.Minute {
			s.t.Fatalf("the metrics never had %s", line)
		}
	}
}

const inferPath = "/v2/models/m/infer"

// save replaces a model's file as a deployment should: whole.
func save(t *testing.T, path string, data []byte) string {
	t.Helper()
	if path == "" {
		path = filepath.Join(t.TempDir(), "model.onnx")
	}
	if err := os.WriteFile(path+".new", data, 0o666); err != nil {
		t.Fatal(err)
	} else if err := os.Rename(path+".new", path); err != nil {
		t.Fatal(err)
	}
	return path
}

func finish(m *onnxtest.Model, value string) []byte {
	m.Op("Identity", value)
	m.Graph.Nodes[len(m.Graph.Nodes)-1].Outputs[0] = "y"
	return m.Output("y").Encode()
}

// lookup is a model that gives step times each of its indices, which must be under 4.
func lookup(step float64) []byte {
	m := onnxtest.New(17)
	return finish(m, m.Op("Gather", []float64{0, step, 2 * step, 3 * step}, m.Input("x", dtype.I64, "batch", "width")))
}

func indices(shape, data string) string {
	return fmt.Sprintf(`{"inputs":[{"name":"x","datatype":"INT64","shape":%s,"data":%s}]}`, shape, data)
}
