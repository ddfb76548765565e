package chat

import (
	"bytes"
	"encoding/json"
	"errors"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kn/kn/internal/testing/needs"
)

// A trial is a conversation with either a template's source or a model's folder.
type trial struct {
	Source, Folder string
	Tokens         map[string]string
	Messages       []Message
	mayLack        bool // kn may say that it lacks something
}

type outcome struct{ Text, Error string }

func askTransformers(t *testing.T, trials []trial) (outcomes []outcome) {
	question, err := json.Marshal(trials)
	if err != nil {
		t.Fatal(err)
	}
	var stderr strings.Builder
	python := exec.CommandContext(t.Context(), needs.Python(t), filepath.Join("testdata", "render_reference.py"))
	python.Stdin, python.Stderr = bytes.NewReader(question), &stderr
	python.Env = append(os.Environ(), "HF_HUB_OFFLINE=1")
	answer, err := python.Output()
	if err == nil {
		err = json.Unmarshal(answer, &outcomes)
	}
	if err != nil || len(outcomes) != len(trials) {
		t.Fatalf("got %d outcomes of %d: %v\n%s", len(outcomes), len(trials), err, &stderr)
	}
	return outcomes
}

func (c trial) run(t *testing.T) (Prompt, error) {
	if c.Folder == "" {
		return render(t.Context(), c.Source, c.Messages...)
	}
	template, err := Load(c.Folder)
	if err != nil {
		return Prompt{}, err
	}
	return template.Render(t.Context(), c.Messages)
}

// compareWithTransformers returns how many of the trials that may lack something gave a prompt.
func compareWithTransformers(t *testing.T, trials []trial) (rendered int) {
	for i, want := range askTransformers(t, trials) {
		c := trials[i]
		got, err := c.run(t)
		refusal, refused := errors.AsType[*RefusalError](err)
		switch {
		case err == nil && want.Error == "" && got.Text == want.Text:
			if c.mayLack {
				rendered++
			}
		case refused && want.Error == "TemplateError: "+refusal.Message:
		case err != nil && !refused && want.Error != "" && !strings.HasPrefix(want.Error, "TemplateError"):
		case c.mayLack && errors.Is(err, errors.ErrUnsupported):
		default:
			t.Errorf("%.300q%s with %.200q:\n got %q, %v\nwant %q, %s", c.Source, c.Folder, c.Messages, got.Text, err,
				want.Text, want.Error)
		}
	}
	return rendered
}

func ownTemplates(t testing.TB) []string {
	data, err := os.ReadFile(filepath.Join("testdata", "templates.txt"))
	if err != nil {
		t.Fatal(err)
	}
	return strings.Split(strings.ReplaceAll(string(data), "\r\n", "\n"), "----\n")[1:]
}

// One test asks all the questions, since Python takes seconds to start.
func TestAgainstTransformers(t *testing.T) {
	var trials []trial
	for _, source := range ownTemplates(t) {
		for _, messages := range conversations {
			trials = append(trials, trial{Source: source, Tokens: testTokens, Messages: messages})
		}
		trials = append(trials,
			trial{Source: strings.ReplaceAll(source, "\n", "\r\n"), Tokens: testTokens, Messages: conversations[0]})
	}
	for _, c := range folders {
		if !c.beyondTransformers {
			trials = append(trials, trial{Folder: writeFolder(t, c.files), Messages: conversations[0]})
		}
	}
	const n = 3000
	g := generator{rand.New(rand.NewPCG(1, 2))}
	for range n / 3 {
		for _, source := range []string{"{{ [" + g.expression(1) + "] }}", "{{ " + g.expression(2) + " }}", g.layout(2)} {
			trials = append(trials, trial{Source: source, Tokens: testTokens, Messages: conversations[1], mayLack: true})
		}
	}
	if rendered := compareWithTransformers(t, trials); rendered < n/2 {
		t.Errorf("only %d of %d random templates gave a prompt", rendered, n)
	}
}
