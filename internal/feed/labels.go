package feed

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/kn/kn/internal/core/filekind"
	"github.com/kn/kn/internal/core/quota"
)

// maxLabelBytes is far above the largest vocabularies, and stops a model or a device that is given by mistake.
const maxLabelBytes = 64 << 20

// ReadLabels reads the name of each class: a line each, passing over empty ones, or from a .json file.
func ReadLabels(path string, bounds quota.Limits) ([]string, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, min(bounds.Set().FileBytes, maxLabelBytes)+1))
	if err != nil {
		return nil, err
	}
	if err := bounds.CheckFile(path, int64(len(data))); err != nil {
		return nil, err
	}
	labels, err := parseLabels(data, strings.EqualFold(filepath.Ext(path), ".json"))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return labels, nil
}

func parseLabels(data []byte, isJSON bool) (labels []string, err error) {
	if len(data) > maxLabelBytes {
		return nil, fmt.Errorf("a list of labels cannot be over %d MiB", maxLabelBytes>>20)
	}
	text, err := io.ReadAll(filekind.AsUTF8(bytes.NewReader(data)))
	if err != nil || !utf8.Valid(text) || slices.Contains(text, 0) {
		return nil, errors.New("it is not text in UTF-8, or in UTF-16 with a byte order mark: save it as UTF-8")
	}
	if isJSON {
		if labels, err = parseJSONLabels(text); err != nil {
			return nil, err
		}
	} else {
		for line := range strings.FieldsFuncSeq(string(text), func(r rune) bool { return r == '\n' || r == '\r' }) {
			if line = strings.TrimSpace(line); line != "" {
				labels = append(labels, line)
			}
		}
	}
	if len(labels) == 0 {
		return nil, errors.New("it holds no labels")
	}
	if i := slices.Index(labels, ""); i >= 0 {
		return nil, fmt.Errorf("class %d has no name", i)
	}
	return labels, nil
}

// parseJSONLabels takes a list, an object from positions to names, or a Hugging Face config.json that holds one.
func parseJSONLabels(text []byte) (labels []string, err error) {
	if err := json.Unmarshal(text, new(json.RawMessage)); err != nil {
		return nil, fmt.Errorf("it is not valid JSON: %w", err)
	}
	if json.Unmarshal(text, &labels) == nil {
		return labels, nil
	}
	var config struct{ ID2Label json.RawMessage }
	if json.Unmarshal(text, &config) == nil && config.ID2Label != nil {
		text = config.ID2Label
	}
	var byPosition map[string]jsonLabel
	if json.Unmarshal(text, &byPosition) != nil {
		return nil, errors.New(`it must be ["cat", ...], or {"0": "cat", ...}, or hold the latter as "id2label"`)
	}
	labels = make([]string, len(byPosition))
	for i := range labels {
		label, found := byPosition[strconv.Itoa(i)]
		if !found {
			return nil, fmt.Errorf(`it has no label for class "%d"`, i)
		}
		labels[i] = string(label)
	}
	return labels, nil
}

// A jsonLabel is a name, or a list of them, as in the ["n01440764", "tench"] of Keras's ImageNet classes.
type jsonLabel string

func (l *jsonLabel) UnmarshalJSON(text []byte) error {
	var names []string
	if json.Unmarshal(text, &names) != nil {
		return json.Unmarshal(text, (*string)(l))
	}
	*l = jsonLabel(strings.Join(names, " "))
	return nil
}
