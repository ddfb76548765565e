package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/spf13/cobra"

	"github.com/kn/kn/internal/layout"
	"github.com/kn/kn/text/chat"
	"github.com/kn/kn/text/tokenizer"
)

func newTokenizeCommand() *cobra.Command {
	var jsonl bool
	command := &cobra.Command{
		Use:   "tokenize MODEL [TEXT]...",
		Short: "Turn texts and chats into a model's token ids",
		Long: `Print a line of token ids for each TEXT, with the special tokens that the tokenizer adds.
With no TEXT, each line of stdin is one.

MODEL is a folder, an ONNX file or an hf:// name. Only its tokenizer's files are needed.

With --jsonl, each line of stdin is {"text": ...} or {"messages": [{"role": ..., "content": ...}]},
and gives a line with "ids" and their "decoded" text. Messages also give the chat template's "prompt".`,
		Example: `  kncli tokenize ./all-MiniLM-L6-v2 "a sentence"
  kncli tokenize ./SmolLM2-135M-Instruct --jsonl <chats.jsonl`,
		Args:              modelAndTexts,
		ValidArgsFunction: completeModel,
		PreRunE: func(_ *cobra.Command, args []string) error {
			if jsonl && len(args) > 1 {
				return errors.New("--jsonl reads the texts from stdin, so give no TEXT")
			}
			return nil
		},
		RunE: work(func(command *cobra.Command, args []string) error {
			folder, err := tokenizerFolder(command, args[0])
			if err != nil {
				return err
			}
			t, err := tokenizer.Open(filepath.Join(folder, layout.Tokenizer))
			if err != nil {
				return err
			}
			if jsonl {
				return tokenizeLines(command, t, folder)
			}
			return tokenizeTexts(command, t, args[1:])
		}),
	}
	command.Flags().BoolVar(&jsonl, "jsonl", false, "read a JSON object from each line of stdin, and write one for each")
	return command
}

// tokenizerFolder returns the folder that has the model's tokenizer.json.
func tokenizerFolder(command *cobra.Command, model string) (string, error) {
	path, err := locateTokenizer(command, model)
	if err != nil {
		return "", err
	}
	info, err := os.Stat(path)
	if err != nil {
		return "", err
	}
	folder, where := path, "in"
	if !info.IsDir() {
		folder, where = filepath.Dir(path), "beside or one folder above"
	}
	if file := layout.Around(folder, info.IsDir()).Find(layout.Tokenizer); file != "" {
		return filepath.Dir(file), nil
	}
	return "", fmt.Errorf("there is no %s %s %s", layout.Tokenizer, where, path)
}

func tokenizeTexts(command *cobra.Command, t *tokenizer.Tokenizer, texts []string) error {
	printIDs := func(place string, number int, text string) error {
		encoding, err := t.Encode(text, tokenizer.Options{})
		if err != nil {
			return fmt.Errorf("%s %d: %w", place, number, err)
		}
		_, err = fmt.Fprintln(command.OutOrStdout(), strings.Trim(fmt.Sprint(encoding.IDs), "[]"))
		return err
	}
	if len(texts) == 0 {
		return eachLine(command.InOrStdin(), func(line int, data []byte) error { return printIDs("line", line, string(data)) })
	}
	for i, text := range texts {
		if err := printIDs("text", i+1, text); err != nil {
			return err
		}
	}
	return nil
}

type tokenizeRequest struct {
	Text     *string          `json:"text"`
	Messages []map[string]any `json:"messages"`
	Tools    []any            `json:"tools"`
}

type tokenizeResult struct {
	Prompt  *string `json:"prompt,omitempty"`
	IDs     []int   `json:"ids"`
	Decoded string  `json:"decoded"`
}

func tokenizeLines(command *cobra.Command, t *tokenizer.Tokenizer, folder string) error {
	loadTemplate := sync.OnceValues(func() (*chat.Template, error) { return chat.Load(folder) }) // texts need none
	answer := func(request tokenizeRequest) (tokenizeResult, error) {
		if (request.Text == nil) == (request.Messages == nil) {
			return tokenizeResult{}, errors.New(`give either "text" or "messages"`)
		}
		if request.Text != nil {
			return tokenized(t, *request.Text, tokenizer.Options{})
		}
		messages, err := request.conversation()
		if err != nil {
			return tokenizeResult{}, err
		}
		template, err := loadTemplate()
		if err != nil {
			return tokenizeResult{}, err
		}
		prompt, err := template.Render(command.Context(), messages)
		if err != nil {
			return tokenizeResult{}, err
		}
		return tokenizedPrompt(t, prompt)
	}
	out := json.NewEncoder(command.OutOrStdout())
	out.SetEscapeHTML(false)
	return eachJSONLine(command.InOrStdin(), func(line int, request tokenizeRequest) error {
		result, err := answer(request)
		if err != nil {
			return fmt.Errorf("line %d: %w", line, err)
		}
		return out.Encode(result)
	})
}

// conversation refuses what the template would not be given, since the prompt would lack it.
func (r tokenizeRequest) conversation() ([]chat.Message, error) {
	if len(r.Tools) > 0 {
		return nil, errors.New(`kn does not pass "tools" to a chat template`)
	}
	var messages []chat.Message
	for i, fields := range r.Messages {
		role, _ := fields["role"].(string)
		content, hasContent := fields["content"].(string)
		if role == "" || !hasContent || len(fields) != 2 {
			return nil, fmt.Errorf(`message %d must have the strings "role" and "content", and nothing else`, i+1)
		}
		messages = append(messages, chat.Message{Role: role, Content: content})
	}
	return messages, nil
}

func tokenized(t *tokenizer.Tokenizer, text string, options tokenizer.Options) (tokenizeResult, error) {
	encoding, err := t.Encode(text, options)
	ids := append([]int{}, encoding.IDs...) // none is [], not null
	return tokenizeResult{IDs: ids, Decoded: t.Decode(ids, true)}, err
}

func tokenizedPrompt(t *tokenizer.Tokenizer, prompt chat.Prompt) (tokenizeResult, error) {
	result, err := tokenized(t, prompt.Text, tokenizer.Options{NoSpecialTokens: true, Literal: prompt.Literal})
	result.Prompt = &prompt.Text
	return result, err
}
