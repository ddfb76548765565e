package hub

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/kn/kn/internal/testing/hubtest"
	"github.com/kn/kn/limits"
)

// sendPart gives the usual answer as far as the most bytes of its body, and reports whether that was all.
func sendPart(w http.ResponseWriter, r *http.Request, usual http.Handler, most int) bool {
	whole := httptest.NewRecorder()
	usual.ServeHTTP(whole, r)
	for key, values := range whole.Header() {
		w.Header()[key] = values
	}
	w.WriteHeader(whole.Code)
	_, _ = w.Write(whole.Body.Next(most))
	w.(http.Flusher).Flush()
	return whole.Body.Len() == 0
}

func TestBrokenDownloadGoesOn(t *testing.T) {
	h := start(t)
	onData(h, func(w http.ResponseWriter, r *http.Request, usual http.Handler) {
		if !sendPart(w, r, usual, 2000) {
			hangUp(w, r, usual)
		}
	})
	var done []int64
	wantValue(t, testName, 1, WithProgress(func(p Progress) {
		if p.File == dataFile && p.Size == 16384 {
			done = append(done, p.Done)
		}
	}))
	want := []string{""}
	for offset := 2000; offset < 16384; offset += 2000 { // more than maxAttempts
		want = append(want, fmt.Sprintf("bytes=%d-", offset))
	}
	if got := dataRanges(h); !slices.Equal(got, want) {
		t.Errorf("got the ranges %q, want %q", got, want)
	}
	if !slices.IsSorted(done) || done[0] != 0 || done[len(done)-1] != 16384 {
		t.Errorf("the progress was %v", done)
	}
}

func TestInterruptedDownloadIsResumed(t *testing.T) {
	h := start(t)
	onData(h, func(w http.ResponseWriter, r *http.Request, usual http.Handler) {
		sendPart(w, r, usual, 5000)
		<-r.Context().Done()
	})
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	_, err := Model(ctx, testName, WithProgress(func(p Progress) {
		if p.Done == 5000 {
			cancel()
		}
	}))
	if !errors.Is(err, context.Canceled) {
		t.Fatalf("got %v", err)
	}
	h.Intercept(nil)
	wantValue(t, testName, 1)
	if got := dataRanges(h); !slices.Equal(got, []string{"", "bytes=5000-"}) {
		t.Errorf("got the ranges %q", got)
	}
}

func TestWhatAnEarlierRunLeft(t *testing.T) {
	data := filesOf(1)[dataFile]
	for what, c := range map[string]struct {
		left   []byte
		server hubtest.Interceptor
		ranges []string
	}{
		"everything":    {left: data},
		"a wrong start": {left: []byte("wrong"), ranges: []string{"bytes=5-", ""}},
		"too much":      {left: slices.Concat(data, data), ranges: []string{""}},
		"a start, but ranges are ignored": {data[:7], func(w http.ResponseWriter, r *http.Request, _ http.Handler) {
			_, _ = w.Write(data)
		}, []string{"bytes=7-"}},
		"a start, but ranges are refused": {data[:7], func(w http.ResponseWriter, r *http.Request, usual http.Handler) {
			if r.Header.Get("Range") != "" {
				w.WriteHeader(http.StatusRequestedRangeNotSatisfiable)
			} else {
				usual.ServeHTTP(w, r)
			}
		}, []string{"bytes=7-", ""}},
	} {
		t.Run(what, func(t *testing.T) {
			h := start(t)
			blob, _ := dataBlob(h)
			put(t, blob+".incomplete", c.left)
			if c.server != nil {
				onData(h, c.server)
			}
			wantValue(t, testName, 1)
			if got := dataRanges(h); !slices.Equal(got, c.ranges) {
				t.Errorf("got the ranges %q, want %q", got, c.ranges)
			}
		})
	}
}

func TestFaultyContentsAreNeverUsed(t *testing.T) {
	for words, size := range map[string]int{"is corrupt": 16384, "only 100 of 16384": 100, "more than the 16384": 20000} {
		h := start(t)
		onData(h, func(w http.ResponseWriter, _ *http.Request, _ http.Handler) { _, _ = w.Write(make([]byte, size)) })
		_ = wantError(t, testName, words)
		if blob, _ := dataBlob(h); exists(blob) {
			t.Errorf("%s: the blob was kept", words)
		}
		h.Intercept(nil)
		wantValue(t, testName, 1)
	}
}

func TestSmallFilesAreVerified(t *testing.T) {
	h := start(t)
	h.Intercept(func(w http.ResponseWriter, r *http.Request, usual http.Handler) {
		if r.Method == http.MethodGet && strings.HasSuffix(r.URL.Path, "config.json") {
			fmt.Fprint(w, `{"a": 2}`)
		} else {
			usual.ServeHTTP(w, r)
		}
	})
	_ = wantError(t, testName, "config.json: the download is corrupt")
	if left, err := os.ReadDir(cacheOf(h).blob("")); len(left) > 0 || err != nil {
		t.Errorf("the cache has %v, %v", left, err)
	}
}

func TestSilenceEndsAnAttempt(t *testing.T) {
	h := start(t)
	var attempts atomic.Int32
	onData(h, func(w http.ResponseWriter, r *http.Request, usual http.Handler) {
		switch attempts.Add(1) {
		case 1:
			<-r.Context().Done()
		case 2:
			sendPart(w, r, usual, 100)
			<-r.Context().Done()
		default:
			usual.ServeHTTP(w, r)
		}
	})
	notices := wantValue(t, testName, 1, func(s *settings) { s.silence = 250 * time.Millisecond })
	wantWords(t, notices, "cannot reach "+strings.TrimPrefix(h.StorageURL, "http://")+": nothing came for 250ms")
	wantWords(t, notices, "the connection broke: nothing came for 250ms")
}

func TestFileLimit(t *testing.T) {
	h := start(t)
	limit := WithLimits(limits.Set{FileBytes: 16383})
	if err := wantError(t, testName, dataFile, limit); !errors.Is(err, limits.ErrExceeded) || len(dataRanges(h)) > 0 {
		t.Errorf("got %v, or the data was asked for", err)
	}
	// Where no size is stated, the limit applies to what arrives.
	h.Intercept(func(w http.ResponseWriter, r *http.Request, usual http.Handler) {
		if r.Method == http.MethodHead && strings.HasSuffix(r.URL.Path, dataFile) {
			w.Header().Set("Etag", `W/"`+hubtest.Checksum(dataFile, filesOf(1)[dataFile])+`"`)
		} else {
			usual.ServeHTTP(w, r)
		}
	})
	if err := wantError(t, testName, dataFile, limit); !errors.Is(err, limits.ErrExceeded) || len(dataRanges(h)) != 1 {
		t.Errorf("got %v, or the data was not asked for once", err)
	}
	wantValue(t, testName, 1, WithLimits(limits.Set{FileBytes: 16384}))
}
