package main

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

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
	model, err := kn.Compile(g, kn.WithLimits(limits.Set{MemoryBytes: maxRunBytes}))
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

func TestTheClientsFaults(t *testing.T) {
	h := outerProduct(t)
	ones := func(n int) string { return `{"x": [` + strings.Repeat("1,", n-1) + `1]}` }
	wantStatus(t.Context(), t, h, `{"x": [1,`, http.StatusBadRequest, "")
	wantStatus(t.Context(), t, h, `{"z": [1]}`, http.StatusBadRequest, `"x"`)
	wantStatus(t.Context(), t, h, `{"x": [[1]]}`, http.StatusBadRequest, "f32[n]")
	wantStatus(t.Context(), t, h, ones(maxBodyBytes), http.StatusRequestEntityTooLarge, "request body too large")
	wantStatus(t.Context(), t, h, ones(9000), http.StatusRequestEntityTooLarge, limits.ErrExceeded.Error())

	gone, hangUp := context.WithCancel(t.Context())
	hangUp()
	wantStatus(gone, t, h, ones(1), http.StatusServiceUnavailable, "stopped")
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
