package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/kn/kn"
	"github.com/kn/kn/dtype"
	"github.com/kn/kn/graph"
	"github.com/kn/kn/limits"
	"github.com/kn/kn/shape"
)

// outerProduct serves a model whose result is far larger than its input.
func outerProduct(t *testing.T) *handler {
	g := graph.New()
	x := g.Input("x", dtype.F32, shape.Of("n"))
	g.Output("y", g.Mul(g.Unsqueeze(x, 1), x))
	model, err := kn.Compile(g, kn.WithLimits(limits.Set{MemoryBytes: maxModelBytes}))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { model.Close() })
	return newHandler(model)
}

func TestRequestsShareTheModel(t *testing.T) {
	server := httptest.NewServer(outerProduct(t))
	defer server.Close()
	var clients sync.WaitGroup
	for n := 0.0; n < maxRequests; n++ {
		clients.Go(func() {
			response, err := server.Client().Post(server.URL, "", strings.NewReader(fmt.Sprintf(`{"x": [1, %g]}`, n)))
			if err != nil {
				t.Error(err)
				return
			}
			defer response.Body.Close()
			var got struct{ Y [][]float64 }
			err = json.NewDecoder(response.Body).Decode(&got)
			if want := [][]float64{{1, n}, {n, n * n}}; err != nil || !slices.EqualFunc(got.Y, want, slices.Equal) {
				t.Errorf("got %s, %v and the error %v; want %v", response.Status, got.Y, err, want)
			}
		})
	}
	clients.Wait()
}

func wantStatus(ctx context.Context, t *testing.T, h *handler, body string, status int, text string) {
	t.Helper()
	w := httptest.NewRecorder()
	h.ServeHTTP(w, httptest.NewRequestWithContext(ctx, http.MethodPost, "/run", strings.NewReader(body)))
	if w.Code != status || !strings.Contains(w.Body.String(), text) {
		t.Errorf("%.30s: got %d %.200q, want %d with %q", body, w.Code, w.Body, status, text)
	}
}

func ones(n int) string { return `{"x": [` + strings.Repeat("1,", n-1) + `1]}` }

func TestTheClientsFaults(t *testing.T) {
	h := outerProduct(t)
	wantStatus(t.Context(), t, h, `{"x": [1,`, http.StatusBadRequest, "")
	wantStatus(t.Context(), t, h, `{"z": [1]}`, http.StatusBadRequest, `"x"`)
	wantStatus(t.Context(), t, h, `{"x": [[1]]}`, http.StatusBadRequest, "f32[n]")
	wantStatus(t.Context(), t, h, ones(maxBodyBytes), http.StatusRequestEntityTooLarge, "request body too large")
	wantStatus(t.Context(), t, h, ones(9000), http.StatusRequestEntityTooLarge, "MemoryBytes")
	wantStatus(t.Context(), t, h, ones(1500), http.StatusRequestEntityTooLarge, "the answer is too large")

	gone, hangUp := context.WithCancel(t.Context())
	hangUp()
	wantStatus(gone, t, h, ones(1), http.StatusServiceUnavailable, "stopped")
}

// A stalledClient takes a little of an answer, and then no more until the deadline.
type stalledClient struct {
	*httptest.ResponseRecorder
	deadline time.Time
	offered  int
}

func (c *stalledClient) SetWriteDeadline(deadline time.Time) error {
	c.deadline = deadline
	return nil
}

func (c *stalledClient) Write(data []byte) (int, error) {
	if c.offered += len(data); c.offered > 10_000 {
		return 0, os.ErrDeadlineExceeded
	}
	return len(data), nil
}

func TestTheAnswerIsSentInPiecesUnderTheDeadline(t *testing.T) {
	h, client := outerProduct(t), &stalledClient{ResponseRecorder: httptest.NewRecorder()}
	defer func() {
		if cause, _ := recover().(error); !errors.Is(cause, http.ErrAbortHandler) || len(h.slots) > 0 {
			t.Errorf("the handler ended with %v, and holds %d slots", cause, len(h.slots))
		}
		if client.offered > 100_000 || client.deadline.IsZero() || time.Until(client.deadline) > timeout {
			t.Errorf("%d bytes were offered, under the deadline %v", client.offered, client.deadline)
		}
	}()
	h.ServeHTTP(client, httptest.NewRequestWithContext(t.Context(), http.MethodPost, "/run", strings.NewReader(ones(1000))))
}

func TestTheServersFaults(t *testing.T) {
	h := outerProduct(t)
	h.model.Close()
	wantStatus(t.Context(), t, h, `{"x": [1]}`, http.StatusInternalServerError, "internal error")
	for range maxRequests {
		h.slots <- struct{}{}
	}
	wantStatus(t.Context(), t, h, `{"x": [1]}`, http.StatusServiceUnavailable, "too many requests")
}
