package main

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime/debug"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"golang.org/x/term"

	"github.com/kn/kn"
	"github.com/kn/kn/internal/core/filekind"
	"github.com/kn/kn/internal/core/printable"
	"github.com/kn/kn/text"
	"github.com/kn/kn/text/chat"
)

type generateFlags struct {
	backend   backendFlags
	settings  text.Settings
	seed      uint64
	system    string
	raw, json bool
}

func newGenerateCommand() *cobra.Command {
	var f generateFlags
	command := &cobra.Command{
		Use:   "generate MODEL [PROMPT]",
		Short: "Answer or continue a prompt with a language model",
		Long: "Stream a language model's reply. MODEL is a folder, an ONNX file or an hf:// name. PROMPT is a user's message if\n" +
			"the model has a chat template. With no PROMPT it is read from stdin, and on a terminal this is a chat.\n" +
			"Settings that are not given are those of the model's own files.",
		Example: "  kncli generate ./SmolLM2-135M-Instruct \"Why is the sky blue?\"\n" +
			"  kncli generate ./model --raw \"Once upon a time\" --max-tokens 50 --temperature 0.8",
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) < 1 || len(args) > 2 {
				return fmt.Errorf("give a MODEL and at most one PROMPT, in quotes, not %d arguments", len(args))
			}
			return nil
		},
		ValidArgsFunction: completeModel,
		PreRunE: func(command *cobra.Command, _ []string) error {
			if command.Flags().Changed("max-tokens") && f.settings.MaxTokens < 1 {
				return fmt.Errorf("--max-tokens is %d, but must be at least 1", f.settings.MaxTokens)
			} else if f.settings.LogProbabilities && !f.json {
				return errors.New("--logprobs needs --json")
			}
			return cmp.Or(f.settings.Check(), f.backend.check())
		},
		RunE: f.backend.work(f.run),
	}
	flags, s := command.Flags(), &f.settings
	flags.StringVar(&f.system, "system", "", "start with a system message of this `TEXT`")
	flags.BoolVar(&f.raw, "raw", false, "continue the prompt as it is, with no chat template")
	flags.IntVar(&s.MaxTokens, "max-tokens", 0, "stop after `N` tokens")
	flags.Float64Var(&s.Temperature, "temperature", 0, "divide the logits by `T`; 0 takes the likeliest token")
	flags.IntVar(&s.TopK, "top-k", 0, "choose among the `K` likeliest tokens; 0 is all")
	flags.Float64Var(&s.TopP, "top-p", 0, "choose among the likeliest tokens that make up the share `P`")
	flags.Float64Var(&s.MinP, "min-p", 0, "choose among tokens that are at least `P` times as likely as the first")
	flags.Float64Var(&s.RepetitionPenalty, "repetition-penalty", 0, "weaken the tokens so far by the factor `X`")
	flags.Float64Var(&s.PresencePenalty, "presence-penalty", 0, "take `X` from the logit of each token that has been generated")
	flags.Float64Var(&s.FrequencyPenalty, "frequency-penalty", 0, "take `X` from it for each time")
	flags.Uint64Var(&f.seed, "seed", 0, "make sampling repeatable with the seed `N`")
	flags.StringArrayVar(&s.Stop, "stop", nil, "end before `TEXT`; may be repeated")
	flags.BoolVar(&s.LogProbabilities, "logprobs", false, "with --json, add each token's log probability")
	flags.BoolVar(&f.json, "json", false, "print one JSON object for a reply")
	flags.VisitAll(func(flag *pflag.Flag) { completeWith(command, flag.Name, cobra.NoFileCompletions) })
	command.MarkFlagsMutuallyExclusive("raw", "system")
	f.backend.addTo(command)
	return command
}

// over returns the settings, with the model's own where no flag was given.
func (f *generateFlags) over(defaults text.Settings, flags *pflag.FlagSet) text.Settings {
	s := f.settings
	for name, keep := range map[string]func(){
		"max-tokens": func() { s.MaxTokens = defaults.MaxTokens }, "temperature": func() { s.Temperature = defaults.Temperature },
		"top-k": func() { s.TopK = defaults.TopK }, "top-p": func() { s.TopP = defaults.TopP }, "min-p": func() { s.MinP = defaults.MinP },
		"repetition-penalty": func() { s.RepetitionPenalty = defaults.RepetitionPenalty }, "stop": func() { s.Stop = defaults.Stop },
	} {
		if !flags.Changed(name) {
			keep()
		}
	}
	if !flags.Changed("temperature") && slices.ContainsFunc([]string{"top-k", "top-p", "min-p"}, flags.Changed) {
		s.Temperature = cmp.Or(s.Temperature, 1) // these ask for sampling
	}
	if flags.Changed("seed") {
		s.Seed = &f.seed
	}
	return s
}

// A dialogue is the turns so far.
type dialogue struct {
	*generateFlags
	command      *cobra.Command
	conversation *text.Conversation
	request      text.Request
	isChat       bool
}

func (f *generateFlags) run(command *cobra.Command, args []string, backend *kn.Backend) error {
	generator, err := openGenerator(command, args[0], backend)
	if err != nil {
		return err
	}
	defer generator.Close()
	d := &dialogue{
		generateFlags: f, command: command, conversation: generator.NewConversation(), isChat: generator.HasTemplate() && !f.raw,
		request: text.Request{Settings: f.over(generator.Defaults(), command.Flags())},
	}
	if f.system != "" && !d.isChat {
		return fmt.Errorf("%s has no chat template, so it takes no --system", args[0])
	} else if f.system != "" {
		d.request.Messages = []chat.Message{{Role: "system", Content: f.system}}
	}
	if len(args) == 2 {
		return d.answer(args[1])
	}
	stdin := command.InOrStdin()
	if isTerminal(stdin) {
		return d.converse(stdin)
	}
	const mostBytes = 64 << 20
	data, err := io.ReadAll(io.LimitReader(filekind.AsUTF8(stdin), mostBytes+1))
	prompt := strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(data))
	if d.isChat { // the line break that ends a file is no part of a message
		prompt = strings.TrimRight(prompt, "\n")
	}
	if err != nil || len(data) > mostBytes || prompt == "" {
		return cmp.Or(err, fmt.Errorf("give a PROMPT, or one of up to %d MiB on stdin", mostBytes>>20))
	}
	return d.answer(prompt)
}

func (d *dialogue) converse(stdin io.Reader) error {
	d.command.PrintErr("Type a message. Ctrl-D ends the chat.\n> ")
	return eachLine(stdin, func(_ int, line []byte) (err error) {
		if len(bytes.TrimSpace(line)) > 0 {
			if err = d.answer(string(line)); errors.Is(err, text.ErrInput) { // the chat can go on without that message
				d.command.PrintErrln(printable.Line(err.Error()))
				err = nil
			}
		}
		d.command.PrintErr("> ")
		return err
	})
}

// generateReport is what --json prints. Scripts depend on its names.
type generateReport struct {
	IDs              []int     `json:"ids"`
	Text             string    `json:"text"`
	End              string    `json:"end"`
	PromptTokens     int       `json:"prompt_tokens"`
	LogProbabilities []float64 `json:"logprobs,omitempty"`
}

func (d *dialogue) answer(prompt string) error {
	r, out := d.request, d.command.OutOrStdout()
	if d.isChat {
		r.Messages = append(slices.Clip(r.Messages), chat.Message{Role: "user", Content: prompt})
	} else {
		r.Text = prompt
	}
	var report generateReport
	var reply strings.Builder
	clock := newTokenClock()
	for token, err := range d.conversation.Generate(d.command.Context(), r) {
		if err == nil && !d.json {
			_, err = io.WriteString(out, shown(token.Text))
		}
		if err != nil {
			return err
		}
		clock.tick()
		reply.WriteString(token.Text)
		report.IDs, report.End, report.PromptTokens = append(report.IDs, token.ID), token.End.String(), token.PromptTokens
		if r.Settings.LogProbabilities {
			report.LogProbabilities = append(report.LogProbabilities, token.LogProbability)
		}
	}
	if report.Text = reply.String(); d.isChat {
		d.request.Messages = append(r.Messages, chat.Message{Role: "assistant", Content: report.Text})
	}
	var err error
	if d.json {
		err = json.NewEncoder(out).Encode(report)
	} else {
		_, err = fmt.Fprintln(out)
	}
	d.command.PrintErrf("%d tokens at %.1f tokens/s, after a prompt of %d in %.2f s (%s)\n",
		clock.count, clock.rate(), report.PromptTokens, clock.toFirst.Seconds(), strings.ReplaceAll(report.End, "_", " "))
	return err
}

func isTerminal(stream any) bool {
	file, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// shown keeps a model's text from driving the terminal.
func shown(reply string) string {
	if !isTerminal(os.Stdout) {
		return reply
	}
	return strings.Map(func(r rune) rune {
		if r == '\r' { // as a model may end its lines
			return -1
		} else if unicode.IsControl(r) && r != '\n' && r != '\t' {
			return unicode.ReplacementChar
		}
		return r
	}, reply)
}

// A tokenClock tells the time of a prompt, which ends with the first token, from that of the others.
type tokenClock struct {
	start           time.Time
	toFirst, toLast time.Duration
	count           int
}

func newTokenClock() *tokenClock { return &tokenClock{start: time.Now()} }

func (c *tokenClock) tick() {
	c.toLast, c.count = time.Since(c.start), c.count+1
	c.toFirst = cmp.Or(c.toFirst, c.toLast)
}

func (c *tokenClock) rate() float64 {
	if c.toLast == c.toFirst {
		return 0
	}
	return float64(c.count-1) / (c.toLast - c.toFirst).Seconds()
}

func openGenerator(command *cobra.Command, name string, backend *kn.Backend) (*text.Generator, error) {
	generator, err := openText(command, name, backend, text.OpenGenerator)
	// Each token leaves some garbage, and by default Go lets that grow as large as the weights. Those have no pointers, so
	// collecting more often costs little.
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(20)
	}
	return generator, err
}
