package hub

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"
)

func TestTokenGoesOnlyToTheHub(t *testing.T) {
	h := start(t)
	h.Protect(testID, "hf_right")
	_ = wantError(t, testName, "it is private: check its name, or set HF_TOKEN")
	t.Setenv("HF_TOKEN", "hf_wrong")
	if err := wantError(t, testName, "check that your token"); strings.Contains(err.Error(), "hf_wrong") {
		t.Errorf("the error shows the token: %v", err)
	}
	t.Setenv("HF_TOKEN", "hf_right")
	// net/http itself would send it to another port of the same host.
	otherPort := strings.Replace(h.StorageURL, "localhost", "127.0.0.1", 1)
	h.Intercept(func(w http.ResponseWriter, r *http.Request, usual http.Handler) {
		if blob, _ := dataBlob(h); r.Method == http.MethodGet && strings.HasSuffix(r.URL.Path, dataFile) {
			http.Redirect(w, r, otherPort+"/storage/"+filepath.Base(blob), http.StatusFound)
		} else {
			usual.ServeHTTP(w, r)
		}
	})
	h.Requests()
	wantValue(t, testName, 1)
	toStorage := 0
	for _, r := range h.Requests() {
		if r.ToStorage {
			toStorage++
		}
		if r.ToStorage == strings.Contains(fmt.Sprint(r.Header), "hf_right") {
			t.Errorf("got %+v", r)
		}
	}
	if toStorage != 2 {
		t.Errorf("the storage got %d requests", toStorage)
	}
}

func TestWhatCountsAsTheHub(t *testing.T) {
	c := &client{settings: &settings{endpoint: &url.URL{Scheme: "https", Host: "hub.example"}}}
	for text, want := range map[string]bool{
		"https://HUB.example/a": true, "http://hub.example/a": false, "https://cdn.hub.example/a": false,
		"https://hub.example:8443/a": false, "https://hub.example@other.example/a": false,
	} {
		if address, _ := url.Parse(text); c.isHub(address) != want {
			t.Errorf("%s: want %v", text, want)
		}
	}
}

func TestEveryRequestIsRetried(t *testing.T) {
	h := start(t)
	var seen sync.Map
	h.Intercept(func(w http.ResponseWriter, r *http.Request, usual http.Handler) {
		if _, again := seen.LoadOrStore(r.Method+r.URL.Path, true); again {
			usual.ServeHTTP(w, r)
		} else {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	})
	wantWords(t, wantValue(t, testName, 1), "503 Service Unavailable; trying again in 1ms")
}

func TestWaitIsWhatTheServerAsks(t *testing.T) {
	h := start(t)
	inTwoMinutes := time.Now().Add(150 * time.Second).UTC().Format(http.TimeFormat)
	for _, c := range []struct{ header, value, wait string }{
		{"Retry-After", "7", "7s"},
		{"Retry-After", inTwoMinutes, "2m"},
		{"Retry-After", "soon", "1ms"},
		{"RateLimit", `"api";r=0;t=55`, "55s"},
		{"RateLimit", `"api";r=10;t=55`, "1ms"},
	} {
		h.Intercept(func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
			w.Header().Set(c.header, c.value)
			w.WriteHeader(http.StatusTooManyRequests)
		})
		ctx, cancel := context.WithCancel(t.Context())
		_, err := Model(ctx, testName, briefPauses, WithNotices(func(text string) {
			wantWords(t, text, "trying again in "+c.wait)
			cancel()
		}))
		if cancel(); !errors.Is(err, context.Canceled) {
			t.Errorf("%+v: got %v", c, err)
		}
	}
}

func TestBadAnswers(t *testing.T) {
	commit := strings.Repeat("a", 40)
	for _, c := range []struct {
		method              string
		status              int
		header, value, body string
		requests            int
		words               string
	}{
		{"GET", 500, "X-Error-Message", "out of order", "", maxAttempts, `"out of order" (tried 5 times)`},
		{"GET", 429, "Retry-After", "99999999999999999999", "", 1, "asks for a wait"},
		{"GET", 404, "Server", "any", "", 1, "404 Not Found"},
		{"GET", 302, "Location", "/again", "", 10, "too many redirects"},
		{"GET", 200, "Server", "any", "<html>Sign in</html>", 1, "does not answer as a hub"},
		{"GET", 200, "Server", "any", `{"sha": "../..", "siblings": []}`, 1, "does not answer as a hub"},
		{"GET", 200, "Server", "any", `{"sha": "` + commit + `"}`, 1, "does not answer as a hub"},
		{"HEAD", 403, "X-Error-Code", "GatedRepo", "", 2, "accept its terms"},
		{"HEAD", 200, "Etag", `"../../outside"`, "", 2, "is no checksum"},
	} {
		h := start(t)
		h.Intercept(func(w http.ResponseWriter, r *http.Request, usual http.Handler) {
			if r.Method != c.method {
				usual.ServeHTTP(w, r)
				return
			}
			w.Header().Set(c.header, c.value)
			w.WriteHeader(c.status)
			fmt.Fprint(w, c.body)
		})
		_ = wantError(t, testName, c.words)
		if got := len(h.Requests()); got != c.requests {
			t.Errorf("%+v: got %d requests", c, got)
		}
	}
}
