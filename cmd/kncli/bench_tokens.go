package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/kn/kn"
	"github.com/kn/kn/internal/verify/measure"
	"github.com/kn/kn/text"
)

// tokenFlags make bench time what generate does.
type tokenFlags struct{ prompt, fresh, chats int }

// tokenReport is what --json prints then. Scripts depend on its names.
type tokenReport struct {
	Backend   string  `json:"backend"`
	Prefill   float64 `json:"prefill_tokens_per_s"`
	Decode    float64 `json:"decode_tokens_per_s"`
	Runs      int     `json:"runs"`
	PeakRSSMB float64 `json:"peak_rss_mb"`
}

func (f *tokenFlags) addTo(command *cobra.Command) {
	command.Flags().IntVar(&f.prompt, "prompt-tokens", 0, "time a language model on a prompt of `N` made-up tokens")
	command.Flags().IntVar(&f.fresh, "new-tokens", 0, "and on `N` more that it generates")
	command.Flags().IntVar(&f.chats, "chats", 1, "for `N` chats at once, whose rates are added")
	command.MarkFlagsRequiredTogether("prompt-tokens", "new-tokens")
	for _, name := range []string{"prompt-tokens", "new-tokens", "chats"} {
		completeWith(command, name, cobra.NoFileCompletions)
	}
}

func (f *tokenFlags) check(command *cobra.Command, args []string) error {
	const mostTokens, mostChats = 1 << 24, 1 << 10
	switch {
	case !slices.ContainsFunc([]string{"prompt-tokens", "new-tokens", "chats"}, command.Flags().Changed):
	case min(f.prompt, f.fresh, f.chats) < 1 || max(f.prompt, f.fresh) > mostTokens || f.chats > mostChats:
		return fmt.Errorf("--prompt-tokens and --new-tokens must be from 1 to %d, and --chats from 1 to %d", mostTokens, mostChats)
	case len(args) > 1 || command.Flags().Changed("input") || command.Flags().Changed("data"):
		return errors.New("--prompt-tokens makes up all the inputs, so give none")
	}
	return nil
}

func (f *benchFlags) timeTokens(command *cobra.Command, name string, backend *kn.Backend) error {
	generator, err := openGenerator(command, name, backend)
	if err != nil {
		return err
	}
	defer generator.Close()
	defer working(command, "timing %s for %v", name, f.duration)()
	var prefills, decodes []float64
	err = profiled(command.Context(), f.profile, func() error {
		return new(measure.Timer).Repeat(f.duration, func() error {
			prefill, decode, err := f.tokens.timeOnce(command.Context(), generator)
			prefills, decodes = append(prefills, prefill), append(decodes, decode)
			return err
		})
	})
	peak, peakErr := measure.PeakMegabytes()
	if err := cmp.Or(err, peakErr); err != nil {
		return err
	}
	median := func(rates []float64) float64 { slices.Sort(rates); return rates[len(rates)/2] }
	r := tokenReport{backend.Name(), median(prefills), median(decodes), len(decodes), peak}
	if f.json {
		return json.NewEncoder(command.OutOrStdout()).Encode(r)
	}
	_, err = fmt.Fprintf(command.OutOrStdout(), "prompt  %.1f tokens/s\ndecode  %.1f tokens/s\nruns    %d on %s\nmemory  %.1f MB at peak\n",
		r.Prefill, r.Decode, r.Runs, r.Backend, peak)
	return err
}

// timeOnce has every chat finish its prompt before any goes on, so that the two rates do not mix.
func (f *tokenFlags) timeOnce(ctx context.Context, generator *text.Generator) (prefill, decode float64, err error) {
	const smallestVocabulary = 100
	r := text.Request{Settings: generator.Defaults()}
	// The prompt gives the first token, so one more is needed to time so many steps, if the context has room for it.
	r.Settings.MaxTokens, r.Settings.IgnoreEnd, r.Settings.Stop = f.fresh+1, true, nil
	for i := range f.prompt {
		r.IDs = append(r.IDs, i*37%smallestVocabulary)
	}
	var prompts, chats sync.WaitGroup
	errs, counts, start := make([]error, f.chats), make([]int, f.chats), time.Now()
	prompts.Add(f.chats)
	for i := range errs {
		chats.Go(func() {
			meet := sync.OnceFunc(func() { prompts.Done(); prompts.Wait() })
			for token, err := range generator.Generate(ctx, r) {
				meet()
				if counts[i]++; token.End == text.ContextFull && counts[i] < f.fresh {
					err = fmt.Errorf("the model's context is full after %d new tokens", counts[i])
				}
				errs[i] = err
			}
		})
	}
	prompts.Wait()
	middle := time.Now()
	chats.Wait()
	rate := func(tokens int, in time.Duration) float64 {
		return float64(f.chats*tokens) / max(in, time.Nanosecond).Seconds()
	}
	return rate(f.prompt, middle.Sub(start)), rate(counts[0]-1, time.Since(middle)), cmp.Or(errs...)
}
