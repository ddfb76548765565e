package hub

import (
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kn/kn/internal/testing/hubtest"
)

// inHome reads the settings with a new home folder, and these variables.
func inHome(t *testing.T, variables string) (s *settings, home string, err error) {
	hubtest.New(t)
	home = t.TempDir()
	t.Setenv("HOME", home)
	t.Setenv("USERPROFILE", home)
	t.Setenv("XDG_CACHE_HOME", "")
	put(t, filepath.Join(home, "saved", "token"), []byte("\uFEFFhf_saved\r\n"))
	put(t, filepath.Join(home, "notes"), []byte("my token:\nhf_secret\n"))
	for _, variable := range strings.Fields(variables) {
		name, value, _ := strings.Cut(variable, "=")
		t.Setenv(name, value)
	}
	s, err = settingsFrom(nil)
	return s, home, err
}

func TestEnvironment(t *testing.T) {
	for _, c := range []struct{ variables, cache, token string }{
		{"HF_HOME=", ".cache/huggingface/hub", ""},
		{"HF_HOME= XDG_CACHE_HOME=~/x", "x/huggingface/hub", ""},
		{"HF_HOME=~/saved XDG_CACHE_HOME=~/x", "saved/hub", "hf_saved"},
		{"HF_HOME=~/saved HF_TOKEN=hf_set HUGGINGFACE_HUB_CACHE=~/old", "old", "hf_set"},
		{"HF_HUB_CACHE=${HOME}/$KN_UNSET HUGGINGFACE_HUB_CACHE=~/old HF_TOKEN_PATH=$HOME/saved/token", "$KN_UNSET", "hf_saved"},
		{"HF_HOME=~/saved HF_TOKEN=hf_set HF_HUB_DISABLE_IMPLICIT_TOKEN=1", "saved/hub", ""},
	} {
		s, home, err := inHome(t, c.variables)
		failOn(t, err)
		if s.cache != filepath.Join(home, c.cache) || s.token != c.token {
			t.Errorf("%+v: got %s and %q", c, s.cache, s.token)
		}
	}
	for variables, words := range map[string]string{
		"HF_ENDPOINT=hub.example": "HF_ENDPOINT must", "HF_TOKEN_PATH=~/notes": "one word", "HF_TOKEN_PATH=~/saved": "token",
	} {
		if _, _, err := inHome(t, variables); err == nil || !strings.Contains(err.Error(), words) {
			t.Errorf("%s: got %v", variables, err)
		}
	}
}

func TestEndpointWithAPath(t *testing.T) {
	h := start(t)
	h.Intercept(func(w http.ResponseWriter, r *http.Request, usual http.Handler) {
		r.URL.Path = strings.TrimPrefix(r.URL.Path, "/mirror")
		usual.ServeHTTP(w, r)
	})
	t.Setenv("HF_ENDPOINT", h.URL+"/mirror/")
	wantValue(t, testName, 1)
	wantWords(t, h.Requests()[0].Path, "/mirror/api/models/")
}
