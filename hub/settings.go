package hub

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/kn/kn/limits"
)

// settings are what the options and the environment say.
type settings struct {
	progress func(Progress)
	notices  func(string)
	limits   limits.Set

	endpoint *url.URL
	token    string
	cache    string
	offline  bool
	noLinks  bool
	silence  time.Duration // how long the hub may send nothing
	pause    time.Duration // before the first retry, unless the hub asks for another
}

func settingsFrom(options []Option) (*settings, error) {
	s := &settings{
		offline: isOn(cmp.Or(os.Getenv("HF_HUB_OFFLINE"), os.Getenv("TRANSFORMERS_OFFLINE"))),
		noLinks: isOn(os.Getenv("HF_HUB_DISABLE_SYMLINKS")),
		silence: 10 * time.Second,
		pause:   500 * time.Millisecond,
	}
	if seconds, err := strconv.ParseUint(os.Getenv("HF_HUB_DOWNLOAD_TIMEOUT"), 10, 31); err == nil && seconds > 0 {
		s.silence = time.Duration(seconds) * time.Second
	}
	for _, option := range options {
		if option != nil {
			option(s)
		}
	}
	var err error
	s.endpoint, err = url.Parse(strings.TrimRight(cmp.Or(os.Getenv("HF_ENDPOINT"), "https://huggingface.co"), "/"))
	if err != nil || s.endpoint.Host == "" || s.endpoint.Scheme != "https" && s.endpoint.Scheme != "http" {
		return nil, errors.New("HF_ENDPOINT must be an address that begins with https:// or http://") // it may hold a password
	}
	home := cmp.Or(os.Getenv("HF_HOME"), filepath.Join(cmp.Or(os.Getenv("XDG_CACHE_HOME"), "~/.cache"), "huggingface"))
	s.cache, err = expand(cmp.Or(os.Getenv("HF_HUB_CACHE"), os.Getenv("HUGGINGFACE_HUB_CACHE"), filepath.Join(home, "hub")))
	if err != nil {
		return nil, fmt.Errorf("there is no folder for the cache, so set HF_HOME: %w", err)
	}
	if !s.offline && !isOn(os.Getenv("HF_HUB_DISABLE_IMPLICIT_TOKEN")) {
		s.token, err = findToken(home)
	}
	if strings.ContainsFunc(s.token, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return nil, errors.New("the hub's token, from HF_TOKEN or its file, must be one word of ASCII")
	}
	return s, err
}

func isOn(value string) bool {
	return slices.Contains([]string{"1", "ON", "YES", "TRUE"}, strings.ToUpper(value))
}

// expand replaces ~ and the variables that are set, as huggingface_hub does, so that both mean the same folder.
func expand(path string) (string, error) {
	if path == "~" || strings.HasPrefix(filepath.ToSlash(path), "~/") {
		home, err := os.UserHomeDir()
		if err != nil {
			return "", err
		}
		path = home + path[1:]
	}
	return filepath.Abs(variableForm.ReplaceAllStringFunc(path, func(variable string) string {
		if value, isSet := os.LookupEnv(strings.Trim(variable, "${}")); isSet {
			return value
		}
		return variable
	}))
}

var variableForm = regexp.MustCompile(`\$(\w+|\{\w+\})`)

// findToken returns the token of the environment, or the one that "hf auth login" saved, or none.
func findToken(home string) (string, error) {
	if token := strings.TrimSpace(cmp.Or(os.Getenv("HF_TOKEN"), os.Getenv("HUGGING_FACE_HUB_TOKEN"))); token != "" {
		return token, nil
	}
	path, err := expand(cmp.Or(os.Getenv("HF_TOKEN_PATH"), filepath.Join(home, "token")))
	if err != nil {
		return "", nil // with no home folder, there is no file in it
	}
	saved, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return "", fmt.Errorf("the hub's token: %w", err)
	}
	return strings.TrimSpace(string(withoutBOM(saved))), nil
}

func withoutBOM(text []byte) []byte { return bytes.TrimPrefix(text, []byte("\uFEFF")) }

func (s *settings) tell(format string, args ...any) {
	if s.notices != nil {
		s.notices(fmt.Sprintf(format, args...))
	}
}

func (s *settings) report(p Progress) {
	if s.progress != nil {
		s.progress(p)
	}
}
