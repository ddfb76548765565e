package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kn/kn"
	"github.com/kn/kn/internal/atomicfile"
	"github.com/kn/kn/tensor"
	"github.com/kn/kn/tensorio"
	"github.com/kn/kn/text"
)

type embedFlags struct {
	backend         backendFlags
	jsonl, truncate bool
	pooling, prompt string
	output          string
}

func modelAndTexts(_ *cobra.Command, args []string) error {
	if len(args) == 0 {
		return errors.New("give a MODEL")
	}
	return nil
}

func newEmbedCommand() *cobra.Command {
	var f embedFlags
	command := &cobra.Command{
		Use:   "embed MODEL [TEXT]...",
		Short: "Make a vector of each text",
		Long: "Print a line of JSON with the embedding of each text. MODEL is a folder, an ONNX file or an hf:// name.\n" +
			"With no TEXT, each line of stdin is one.",
		Example: "  kncli embed hf://sentence-transformers/all-MiniLM-L6-v2 \"a sentence\"\n" +
			"  kncli embed ./embedder --jsonl -o vectors.npy <texts.jsonl",
		Args:              modelAndTexts,
		ValidArgsFunction: completeModel,
		PreRunE:           func(_ *cobra.Command, args []string) error { return f.check(args[1:]) },
		RunE:              f.backend.work(f.run),
	}
	flags := command.Flags()
	flags.BoolVar(&f.jsonl, "jsonl", false, `read a line such as {"text": "..."} from stdin for each text`)
	flags.StringVarP(&f.output, "output", "o", "", "write the vectors to `FILE`: .jsonl, or as one matrix in a tensor format such as .npy")
	flags.StringVar(&f.pooling, "pooling", "", "pool by `NAME`, whatever the model's files state: "+strings.Join(poolingNames(), ", "))
	flags.StringVar(&f.prompt, "prompt", "", "put the model's prompt of this `NAME`, such as query, before each text")
	flags.BoolVar(&f.truncate, "truncate", false, "cut off the end of a text that is too long, instead of failing")
	completeWith(command, "pooling", oneOf(poolingNames()...))
	completeWith(command, "prompt", cobra.NoFileCompletions)
	f.backend.addTo(command)
	return command
}

func poolingNames() (names []string) {
	for _, p := range text.Poolings() {
		names = append(names, string(p))
	}
	return names
}

func (f *embedFlags) writesLines() bool {
	return f.output == "" || strings.EqualFold(filepath.Ext(f.output), ".jsonl")
}

func (f *embedFlags) check(texts []string) error {
	if _, isKnown := tensorio.FormatOf(f.output); !isKnown && !f.writesLines() {
		return fmt.Errorf("the name %q ends neither in .jsonl nor in a tensor format's extension", f.output)
	}
	if f.jsonl && len(texts) > 0 {
		return errors.New("--jsonl reads the texts from stdin, so give no TEXT")
	}
	if f.pooling != "" && !slices.Contains(poolingNames(), f.pooling) {
		return fmt.Errorf("--pooling %q is not one of %s", f.pooling, strings.Join(poolingNames(), ", "))
	}
	return f.backend.check()
}

// openText opens a text model under the command's limits.
func openText[T any](
	command *cobra.Command, name string, backend *kn.Backend, open func(string, ...text.Option) (T, error), more ...text.Option,
) (model T, err error) {
	path, err := locateModel(command, name)
	if err != nil {
		return model, err
	}
	defer working(command, "loading %s", name)()
	return open(path, append(more, text.WithModelOptions(modelOptions(command, kn.WithBackend(backend))...))...)
}

func (f *embedFlags) run(command *cobra.Command, args []string, backend *kn.Backend) error {
	if err := checkOptionalFile(f.output); err != nil {
		return err
	}
	options := []text.Option{text.WithPooling(text.Pooling(f.pooling))}
	if f.truncate {
		options = append(options, text.WithTruncation())
	}
	embedder, err := openText(command, args[0], backend, text.OpenEmbedder, options...)
	if err != nil {
		return err
	}
	defer embedder.Close()
	asLines := func(w io.Writer) error {
		lines := json.NewEncoder(w)
		return f.embedAll(command, embedder, args[1:], func(vector []float32) error { return lines.Encode(map[string]any{"embedding": vector}) })
	}
	if f.output == "" {
		return asLines(command.OutOrStdout())
	} else if f.writesLines() {
		return atomicfile.SaveFile(command.Context(), f.output, asLines)
	}
	var matrix []float32
	if err := f.embedAll(command, embedder, args[1:], func(vector []float32) error { matrix = append(matrix, vector...); return nil }); err != nil {
		return err
	}
	return tensorio.WriteFile(f.output, tensor.Of(matrix, len(matrix)/embedder.Dimensions(), embedder.Dimensions()), "embedding")
}

// embedAll takes what has arrived, so that a program which waits for each answer gets it, and a file goes in large batches.
func (f *embedFlags) embedAll(command *cobra.Command, embedder *text.Embedder, given []string, put func([]float32) error) error {
	const mostAtOnce = 2048
	ctx, stop := context.WithCancel(command.Context())
	defer stop()
	arrivals := make(chan placedText, mostAtOnce)
	var readErr error
	go func() {
		defer close(arrivals)
		readErr = f.eachText(command.InOrStdin(), given, func(t placedText) error {
			select {
			case arrivals <- t:
				return nil
			case <-ctx.Done():
				return ctx.Err()
			}
		})
	}()
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case first, isOpen := <-arrivals:
			if !isOpen {
				return readErr
			}
			batch := []placedText{first}
			for range len(arrivals) {
				batch = append(batch, <-arrivals)
			}
			if err := f.embedBatch(ctx, embedder, batch, put); err != nil {
				return err
			}
		}
	}
}

type placedText struct{ place, text string }

func (f *embedFlags) eachText(stdin io.Reader, given []string, visit func(placedText) error) error {
	for i, one := range given {
		if err := visit(placedText{fmt.Sprint("text ", i+1), one}); err != nil {
			return err
		}
	}
	if len(given) > 0 {
		return nil
	} else if f.jsonl {
		return eachJSONLine(stdin, func(line int, row struct{ Text *string }) error {
			if row.Text == nil {
				return fmt.Errorf(`line %d has no "text"`, line)
			}
			return visit(placedText{fmt.Sprint("line ", line), *row.Text})
		})
	}
	line := 0
	return eachLine(stdin, func(_ int, data []byte) error {
		for one := range strings.SplitSeq(string(data), "\r") { // some spreadsheets end a line with that alone
			line++
			if err := visit(placedText{fmt.Sprint("line ", line), one}); err != nil {
				return err
			}
		}
		return nil
	})
}

func (f *embedFlags) embedBatch(ctx context.Context, embedder *text.Embedder, batch []placedText, put func([]float32) error) error {
	texts, options := make([]string, len(batch)), []text.EmbedOption{}
	for i, t := range batch {
		texts[i] = t.text
	}
	if f.prompt != "" {
		options = append(options, text.WithPrompt(f.prompt))
	}
	result, err := embedder.Embed(ctx, texts, options...)
	if item, ok := errors.AsType[*text.ItemError](err); ok {
		err = fmt.Errorf("%s: %w", batch[item.Index].place, item.Err)
	}
	if _, ok := errors.AsType[*text.TooLongError](err); ok {
		err = fmt.Errorf("%w (--truncate would cut it)", err)
	}
	for i := 0; err == nil && i < len(batch); i++ {
		err = put(result.Vectors[i])
	}
	return err
}
