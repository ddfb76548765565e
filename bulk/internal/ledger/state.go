package ledger

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// version is that of all that is stored: this file, the parts' names, the rejects, and how digests are made.
const version = 1

// A Recipe is all that decides the results, but for the inputs.
type Recipe struct {
	// Model is a digest of its files.
	Model string `json:"model"`
	// Format is the extension of the parts.
	Format string `json:"format"`
	// Options leaves out those that are not given, so that a later release can have more.
	Options map[string]string `json:"options"`
}

type state struct {
	Version int `json:"version"`
	Recipe
	// Inputs has the path of each ID. It tells an input that has changed from one that is no longer given.
	Inputs map[string]string `json:"inputs"`
}

func (s state) encode() []byte {
	data, _ := json.MarshalIndent(s, "", "  ") // it has only strings and a number
	return append(data, '\n')
}

// contents are what a folder holds.
type contents struct {
	state
	parts  []part
	others map[string]bool
}

// Check returns the error that Open would for another recipe, without the need to read the inputs first.
func Check(folder string, recipe Recipe) error {
	_, err := inspect(folder, recipe)
	return err
}

func inspect(folder string, recipe Recipe) (contents, error) {
	c := contents{others: map[string]bool{}}
	entries, err := os.ReadDir(folder)
	if errors.Is(err, fs.ErrNotExist) {
		return c, nil
	} else if err != nil {
		return c, err
	}
	path := filepath.Join(folder, stateName)
	data, err := os.ReadFile(path)
	if err == nil {
		// Another version may have other fields, so its number is looked at even if they do not fit.
		if err = json.Unmarshal(data, &c.state); c.Version > version {
			return c, fmt.Errorf("%s has the format version %d, but this kn knows only %d: use a later kn, or another folder",
				path, c.Version, version)
		} else if err != nil || c.Version != version {
			return c, fmt.Errorf("%s is damaged: write to another folder", path)
		}
	} else if !errors.Is(err, fs.ErrNotExist) {
		return c, err
	}
	for _, entry := range entries {
		switch p, isPart := parsePart(entry.Name()); {
		case isPart && c.Version != 0:
			c.parts = append(c.parts, p)
		case strings.HasPrefix(entry.Name(), "part-"):
			return c, fmt.Errorf("%s has %s, which no known job wrote: write to another folder", folder, entry.Name())
		default:
			c.others[entry.Name()] = true
		}
	}
	if difference := c.differsFrom(recipe); difference != "" && len(c.parts) > 0 {
		return c, fmt.Errorf("%s has parts that were made %s: write to another folder, or delete that one", folder, difference)
	}
	return c, nil
}

func (r Recipe) differsFrom(now Recipe) string {
	if r.Model != now.Model {
		return "by another model"
	} else if r.Format != now.Format {
		return fmt.Sprintf("as %s, not %s", r.Format, now.Format)
	}
	for _, name := range slices.Concat(slices.Sorted(maps.Keys(r.Options)), slices.Sorted(maps.Keys(now.Options))) {
		switch was, is := r.Options[name], now.Options[name]; {
		case was == "" && is != "":
			return fmt.Sprintf("without the option %q", name)
		case was != is:
			return fmt.Sprintf("with the option %q set to %.100s", name, was)
		}
	}
	return ""
}
