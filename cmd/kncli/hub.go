package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/kn/kn/hub"
	"github.com/kn/kn/internal/core/printable"
	"github.com/kn/kn/internal/core/quota"
	"github.com/kn/kn/limits"
)

// locateModel downloads an hf:// name, and returns the path of its ONNX file. It returns any other name as it is.
func locateModel(command *cobra.Command, name string) (path string, err error) {
	return locate(command, name, hub.Model)
}

// locateTokenizer is like locateModel, but downloads only the tokenizer's files, and returns their folder.
func locateTokenizer(command *cobra.Command, name string) (path string, err error) {
	return locate(command, name, hub.Tokenizer)
}

// locateFirst replaces the MODEL that begins a command's arguments with its path.
func locateFirst(command *cobra.Command, args []string) (err error) {
	args[0], err = locateModel(command, args[0])
	return err
}

func locate(
	command *cobra.Command, name string, download func(context.Context, string, ...hub.Option) (string, error),
) (string, error) {
	if !hub.IsName(name) {
		return name, nil
	}
	defer working(command, "fetching %s", name)()
	say := func(text string) { fmt.Fprintln(command.ErrOrStderr(), "kncli: "+printable.Line(text)) }
	file, done := "", func() {}
	defer func() { done() }()
	show := func(p hub.Progress) {
		size := "unknown size"
		if p.Size >= 0 {
			size = humanize.Bytes(uint64(p.Size))
		}
		if p.File != file { // a log has no status line, so it gets a line for each file
			file = p.File
			say(fmt.Sprintf("downloading %s (%s)", file, size))
		}
		done()
		done = working(command, "%s of %s: %s", humanize.Bytes(uint64(p.Done)), size, file)
	}
	path, err := download(command.Context(), name,
		hub.WithLimits(limitsOf(command)), hub.WithNotices(say), hub.WithProgress(show))
	// withLimitHint knows only the engine's refusals. The hub's own is of a file's size.
	if _, isEngines := errors.AsType[*quota.Excess](err); !isEngines && errors.Is(err, limits.ErrExceeded) {
		err = fmt.Errorf("%w; --max-file-size raises the limit", err)
	}
	return path, err
}
