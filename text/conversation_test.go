package text_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/kn/kn"
	"github.com/kn/kn/internal/testing/texttest"
	"github.com/kn/kn/text"
)

func TestLongRopeNeverMixesItsTwoRotations(t *testing.T) {
	o := oracle{t, must(kn.OpenBytes(texttest.LongRopeFiles(texttest.Uncached)["onnx/model.onnx"].([]byte)))(t)}
	story := strings.Repeat("once upon a time ", 10)
	for _, form := range []texttest.Form{texttest.Plain, texttest.Grouped, texttest.Merged} {
		g := must(text.OpenGenerator(texttest.LongRopeFiles(form).In(t)))(t)
		c := must(g.NewConversation(), nil)(t)
		for _, err := range g.Generate(t.Context(), text.Request{Text: "in company a prompt goes in small pieces", Settings: text.Settings{MaxTokens: 1}}) {
			must(0, err)(t)
			for _, length := range []int{120, texttest.ShortContext - 4, 30, 90, texttest.ShortContext + 1, texttest.ShortContext} {
				got := must(collect(c.Generate(t.Context(), text.Request{Text: story[:length], Settings: text.Settings{MaxTokens: 12}})))(t)
				expectIDs(t, []any{form, length}, got, o.greedy(idsOf(story[:length]), 12, nil))
			}
		}
	}
}

func TestAConversationOutlivesItsFailures(t *testing.T) {
	o, c := newOracle(t), must(must(text.OpenGenerator(texttest.Generator(t)))(t).NewConversation(), nil)(t)
	ctx, hangUp := context.WithCancel(t.Context())
	defer hangUp()
	prompt := "so far"
	for token, err := range c.Generate(ctx, text.Request{Text: prompt}) {
		if prompt += token.Text; err == nil && len(prompt) == 9 {
			hangUp()
		}
	}
	_, err := collect(c.Generate(t.Context(), text.Request{Text: strings.Repeat(prompt, 30)}))
	expectError(t, err, "270 tokens")
	got := must(collect(c.Generate(t.Context(), text.Request{Text: prompt + "!", Settings: text.Settings{MaxTokens: 9}})))(t)
	expectIDs(t, prompt, got, o.greedy(idsOf(prompt+"!"), 9, nil))
}

func TestClosingAConversationEndsItsRequest(t *testing.T) {
	c := must(text.OpenGenerator(texttest.Generator(t)))(t).NewConversation()
	var errs []error
	for range 2 {
		for _, err := range c.Generate(t.Context(), text.Request{Text: "a"}) {
			errs = append(errs, errors.Join(err, c.Close()))
		}
	}
	if len(errs) != 3 || errs[0] != nil || !errors.Is(errs[1], kn.ErrClosed) || !errors.Is(errs[2], kn.ErrClosed) {
		t.Errorf("got the errors %v", errs)
	}
}

func TestClosingAGeneratorEndsItsRequests(t *testing.T) {
	folder := texttest.GeneratorFiles(texttest.Grouped).In(t)
	for range 20 {
		g := must(text.OpenGenerator(folder))(t)
		var started, running sync.WaitGroup
		for range 6 {
			started.Add(1)
			running.Go(func() {
				start := sync.OnceFunc(started.Done)
				for {
					for _, err := range g.Generate(t.Context(), text.Request{Text: "a", Settings: text.Settings{Temperature: 1}}) {
						if start(); err != nil {
							if !errors.Is(err, kn.ErrClosed) {
								t.Errorf("got the error %v", err)
							}
							return
						}
					}
				}
			})
		}
		started.Wait()
		must(0, g.Close())(t)
		running.Wait()
	}
}

// withFirstToken opens a generator with a SentencePiece tokenizer, in which the first token that it gives is spelt as asked.
func withFirstToken(t *testing.T, prompt []int, spelling string, isSpecial bool) *text.Generator {
	first, vocabulary, added := newOracle(t).greedy(prompt, 1, nil)[0], map[string]int{}, []object{}
	for id := range 256 {
		if name := fmt.Sprintf("<0x%02X>", id); id != first && name != spelling {
			vocabulary[name] = id
		}
	}
	if vocabulary[spelling] = first; isSpecial {
		added = append(added, object{
			"id": first, "content": spelling, "special": true, "single_word": false, "lstrip": false, "rstrip": false, "normalized": false,
		})
	}
	words := object{
		"added_tokens": added, "model": object{"type": "BPE", "vocab": vocabulary, "merges": []string{}, "byte_fallback": true},
		"decoder": object{"type": "Sequence", "decoders": []object{
			{"type": "Replace", "pattern": object{"String": "▁"}, "content": " "}, {"type": "ByteFallback"}, {"type": "Fuse"},
			{"type": "Strip", "content": " ", "start": 1, "stop": 0},
		}},
	}
	return must(text.OpenGenerator(texttest.GeneratorFiles(texttest.Plain).With(files{"tokenizer.json": words}).In(t)))(t)
}

func TestAContinuationFollowsItsPromptsText(t *testing.T) {
	r := text.Request{IDs: idsOf("日本語"), Settings: text.Settings{MaxTokens: 1}}
	for spelling, want := range map[string]string{"▁word": " word", "<0x0A>": "\n"} {
		if got := must(collect(withFirstToken(t, r.IDs, spelling, false).Generate(t.Context(), r)))(t); got.text != want {
			t.Errorf("got %q, want %q", got.text, want)
		}
	}
}

func TestASpecialTokenCanBeAStopString(t *testing.T) {
	r := text.Request{IDs: idsOf("123"), Settings: text.Settings{Stop: []string{"<turn>"}}}
	got := must(collect(withFirstToken(t, r.IDs, "<turn>", true).Generate(t.Context(), r)))(t)
	if len(got.ids) != 1 || got.text != "" || got.last.End != text.StopString {
		t.Errorf("got %+v", got)
	}
}

func TestEndsFromOtherFiles(t *testing.T) {
	config := object{"eos_token_id": newOracle(t).greedy(idsOf("a"), 1, nil), "text_config": object{"max_position_embeddings": 9}}
	changes := files{"config.json": config, "generation_config.json": object{"stop_strings": "END"}}
	g := must(text.OpenGenerator(texttest.GeneratorFiles(texttest.Plain).With(changes).In(t)))(t)
	if got := must(collect(g.Generate(t.Context(), text.Request{Text: "a"})))(t); len(got.ids) != 1 || got.last.End != text.EndToken {
		t.Errorf("got %+v", got)
	}
	if g.Defaults().Stop[0] = "changed"; !slices.Equal(g.Defaults().Stop, []string{"END"}) {
		t.Errorf("the defaults are %+v", g.Defaults())
	}
}

func TestTheNarrowestSamplingIsGreedy(t *testing.T) {
	g, want := must(text.OpenGenerator(texttest.Generator(t)))(t), newOracle(t).greedy(idsOf("go"), 20, nil)
	for _, s := range []text.Settings{{Temperature: 1e-300}, {Temperature: 100, MinP: 1}, {Temperature: 1, TopP: 1e-300}, {Temperature: 9, TopK: 1}} {
		s.MaxTokens = len(want)
		expectIDs(t, s, must(collect(g.Generate(t.Context(), text.Request{Text: "go", Settings: s})))(t), want)
	}
}
