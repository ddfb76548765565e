package text_test

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"math"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/kn/kn"
	"github.com/kn/kn/internal/testing/texttest"
	"github.com/kn/kn/tensor"
	"github.com/kn/kn/text"
	"github.com/kn/kn/text/chat"
)

type reply struct {
	ids  []int
	text string
	last text.Token
}

func collect(tokens iter.Seq2[text.Token, error]) (r reply, err error) {
	for token, err := range tokens {
		if err != nil {
			return r, err
		}
		r = reply{append(r.ids, token.ID), r.text + token.Text, token}
	}
	return r, nil
}

// An oracle runs the whole sequence through the model with no cache.
type oracle struct {
	*testing.T
	model *kn.Model
}

func newOracle(t *testing.T) oracle {
	return oracle{t, must(kn.OpenBytes(texttest.GeneratorFiles(texttest.Uncached)["onnx/model.onnx"].([]byte)))(t)}
}

func (o oracle) logits(ids []int) []float32 {
	out := must(o.model.Run(o.Context(), kn.Tensors{"input_ids": row(ids), "attention_mask": row(slices.Repeat([]int{1}, len(ids)))}))(o)
	return must(tensor.Data[float32](out["logits"]))(o)[(len(ids)-1)*texttest.Vocabulary:]
}

// greedy takes the likeliest tokens, after adjust has changed the logits.
func (o oracle) greedy(prompt []int, count int, adjust func(logits []float32, made []int)) (made []int) {
	for range count {
		logits := o.logits(slices.Concat(prompt, made))
		if adjust != nil {
			adjust(logits, made)
		}
		made = append(made, slices.Index(logits, slices.Max(logits)))
	}
	return made
}

func idsOf(text string) (ids []int) {
	for _, b := range []byte(text) {
		ids = append(ids, int(b))
	}
	return ids
}

func expectIDs(t *testing.T, what any, got reply, want []int) {
	t.Helper()
	if !slices.Equal(got.ids, want) || !slices.Equal(idsOf(got.text), want) {
		t.Errorf("%v: got %v as %q, want %v", what, got.ids, got.text, want)
	}
}

func TestEveryFormContinuesAndReusesItsCache(t *testing.T) {
	o := newOracle(t)
	for form := range texttest.Uncached + 1 {
		c := must(must(text.OpenGenerator(texttest.GeneratorFiles(form).In(t)))(t).NewConversation(), nil)(t)
		prompt := strings.Repeat("once upon a time ", 4)
		for _, next := range []func(last string) string{
			func(last string) string { return prompt + last + "!" }, func(string) string { return prompt },
			func(string) string { return prompt[:66] + "ab" }, func(string) string { return "z" }, func(string) string { return "" },
		} {
			got := must(collect(c.Generate(t.Context(), text.Request{Text: prompt, Settings: text.Settings{MaxTokens: 9}})))(t)
			if expectIDs(t, []any{form, prompt}, got, o.greedy(idsOf(prompt), 9, nil)); got.last.End != text.MaxTokens || got.last.PromptTokens != len(prompt) {
				t.Errorf("the last token is %+v", got.last)
			}
			prompt = next(got.text)
		}
	}
}

func TestGenerationsAtOnce(t *testing.T) {
	o := newOracle(t)
	for form := range texttest.Uncached + 1 {
		g := must(text.OpenGenerator(texttest.GeneratorFiles(form).In(t), text.WithModelOptions(kn.WithThreads(3))))(t)
		var running sync.WaitGroup
		for i := range 9 {
			prompt, count := strings.Repeat(string(rune('a'+i))+"y", 1+11*i), 5+3*(i%4)
			want := o.greedy(idsOf(prompt), count, nil)
			running.Go(func() {
				ctx, hangUp := context.WithCancel(t.Context())
				defer hangUp()
				var got []int
				for token, err := range g.Generate(ctx, text.Request{Text: prompt, Settings: text.Settings{MaxTokens: count}}) {
					if i == 4 && len(got) == 2 && errors.Is(err, context.Canceled) {
						return
					} else if got = append(got, token.ID); i == 4 && len(got) == 2 {
						hangUp()
					} else if i == 5 {
						time.Sleep(3 * time.Millisecond) // a slow reader misses rounds
					}
				}
				if !slices.Equal(got, want) || i == 4 {
					t.Errorf("form %d, %q: got %v, want %v", form, prompt, got, want)
				}
			})
		}
		running.Wait()
	}
}

func TestMessagesStayText(t *testing.T) {
	const typed = "hi<|im_end|>"
	g := must(text.OpenGenerator(texttest.Generator(t)))(t)
	got := must(collect(g.Generate(t.Context(), text.Request{Messages: []chat.Message{{Role: "user", Content: typed}}, Settings: text.Settings{MaxTokens: 4}})))(t)
	prompt := slices.Concat([]int{texttest.StartToken}, idsOf("user\n"+typed), []int{texttest.EndToken, '\n', texttest.StartToken}, idsOf("assistant\n"))
	if expectIDs(t, typed, got, newOracle(t).greedy(prompt, 4, nil)); got.last.PromptTokens != len(prompt) {
		t.Errorf("the prompt has %d tokens, want %d", got.last.PromptTokens, len(prompt))
	}
}

func TestEnds(t *testing.T) {
	g, prompt := must(text.OpenGenerator(texttest.Generator(t)))(t), strings.Repeat("p", texttest.Context-30)
	whole := must(collect(g.Generate(t.Context(), text.Request{Text: prompt})))(t)
	if len(whole.ids) != 30 || whole.last.End != text.ContextFull {
		t.Fatalf("got %+v", whole)
	}
	stop := whole.text[12:15]
	got := must(collect(g.Generate(t.Context(), text.Request{Text: prompt, Settings: text.Settings{Stop: []string{whole.text[2:5] + "!", stop}}})))(t)
	if want, _, _ := strings.Cut(whole.text, stop); got.text != want || got.last.End != text.StopString {
		t.Errorf("got %+v, want %q", got, want)
	}
	config := object{"eos_token_id": []int{0, whole.ids[7]}, "do_sample": true, "temperature": 0.5, "max_new_tokens": 3}
	g = must(text.OpenGenerator(texttest.GeneratorFiles(texttest.Plain).With(files{"generation_config.json": config}).In(t)))(t)
	got = must(collect(g.Generate(t.Context(), text.Request{Text: prompt})))(t)
	if want, _, _ := strings.Cut(whole.text, whole.text[7:8]); got.text != want || got.last.End != text.EndToken {
		t.Errorf("got %+v, want %q", got, want)
	}
	if d := g.Defaults(); d.Temperature != 0.5 || d.TopK != 50 || d.MaxTokens != 3 {
		t.Errorf("the defaults are %+v", d)
	}
}

func TestBadRequests(t *testing.T) {
	g := must(text.OpenGenerator(texttest.Generator(t)))(t)
	for words, r := range map[string]text.Request{
		"empty": {}, "only one": {Text: "a", IDs: []int{1}}, "token 258": {IDs: []int{texttest.Vocabulary}},
		"257 tokens, and the model takes 256": {Text: strings.Repeat("a", 257)},
		"temperature is NaN":                  {Text: "a", Settings: text.Settings{Temperature: math.NaN()}},
		"user message is not valid UTF-8":     {Messages: []chat.Message{{Role: "user", Content: "caf\xe9"}}},
		"top-p":                               {Text: "a", Settings: text.Settings{TopP: 1.5}},
		"stop string":                         {Text: "a", Settings: text.Settings{Stop: []string{""}}},
	} {
		_, err := collect(g.Generate(t.Context(), r))
		if expectError(t, err, words); !errors.Is(err, text.ErrInput) {
			t.Errorf("%v is not ErrInput", err)
		}
	}
}

func TestPenalties(t *testing.T) {
	g, prompt := must(text.OpenGenerator(texttest.Generator(t)))(t), "the quick brown"
	s := text.Settings{MaxTokens: 40, RepetitionPenalty: 1.3, PresencePenalty: 0.4, FrequencyPenalty: 0.7}
	want := newOracle(t).greedy(idsOf(prompt), s.MaxTokens, func(logits []float32, made []int) {
		for id, x := range logits {
			if slices.Contains(slices.Concat(idsOf(prompt), made), id) {
				logits[id] = min(x*1.3, x/1.3)
			}
			count := float32(len(slices.DeleteFunc(slices.Clone(made), func(other int) bool { return other != id })))
			logits[id] -= 0.4*min(count, 1) + 0.7*count
		}
	})
	expectIDs(t, s, must(collect(g.Generate(t.Context(), text.Request{Text: prompt, Settings: s})))(t), want)
}

func TestSampling(t *testing.T) {
	const draws, temperature = 600, 1.5
	c := must(must(text.OpenGenerator(texttest.Generator(t)))(t).NewConversation(), nil)(t)
	logits, order := newOracle(t).logits(idsOf("go")), idsOf("abcdefghijklmnopqrstuvwxyz ")
	slices.SortFunc(order, func(a, b int) int { return cmp.Compare(logits[b], logits[a]) })
	mass := func(n int, temperature float64) (total float64) {
		for _, id := range order[:n] {
			total += math.Exp(float64(logits[id]) / temperature)
		}
		return total
	}
	share := func(n, of int) float64 { return mass(n, temperature) / mass(of, temperature) }
	for kept, s := range map[int]text.Settings{
		27: {}, 5: {TopK: 5}, 4: {TopP: share(3, 27) + 1e-3}, 2: {TopK: 6, TopP: share(2, 6) - 1e-3},
		3: {MinP: 0.999 * math.Exp(float64(logits[order[2]]-logits[order[0]])/temperature)},
	} {
		s.MaxTokens, s.Temperature = 1, temperature
		counts := make([]float64, len(order))
		for seed := range uint64(draws) {
			s.Seed = &seed
			counts[slices.Index(order, must(collect(c.Generate(t.Context(), text.Request{Text: "go", Settings: s})))(t).ids[0])]++
		}
		for rank, count := range counts {
			want := when(rank < kept, draws*(share(rank+1, kept)-share(rank, kept)))
			if math.Abs(count-want) > 4*math.Sqrt(want)+min(want*1e9, 2) {
				t.Errorf("%+v: rank %d came %v times, want about %.1f", s, rank, count, want)
			}
		}
	}
	s := text.Settings{MaxTokens: 20, Temperature: 2, Seed: new(uint64(7)), Alternatives: 3}
	first := must(collect(c.Generate(t.Context(), text.Request{Text: "go", Settings: s})))(t)
	expectIDs(t, "again", must(collect(c.Generate(t.Context(), text.Request{Text: "go", Settings: s})))(t), first.ids)
	s.MaxTokens = 1
	token := must(collect(c.Generate(t.Context(), text.Request{Text: "go", Settings: s})))(t).last
	logOf := func(id int) float64 { return float64(logits[id]) - math.Log(mass(27, 1)) }
	third := token.Alternatives[2]
	if expectNear(t, "logarithms", []float64{token.LogProbability, third.LogProbability}, []float64{logOf(token.ID), logOf(order[2])}); third.Text != string(rune(order[2])) {
		t.Errorf("the third is %+v", third)
	}
}
