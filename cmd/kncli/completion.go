package main

import (
	"cmp"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kn/kn/internal/atomicfile"
	"github.com/kn/kn/internal/core/quota"
	"github.com/kn/kn/internal/feed"
	"github.com/kn/kn/internal/onnx/importer"
	"github.com/kn/kn/internal/onnx/onnxpb"
	"github.com/kn/kn/tensorio"
)

// completeWith says how a shell completes the value of a flag.
func completeWith(command *cobra.Command, flag string, complete cobra.CompletionFunc) {
	if err := command.RegisterFlagCompletionFunc(flag, complete); err != nil {
		panic(err) // there is no such flag, which any test of the command finds
	}
}

func oneOf(words ...string) cobra.CompletionFunc {
	return cobra.FixedCompletions(words, cobra.ShellCompDirectiveNoFileComp)
}

// filesLike completes the names of files with the given extensions, which have no dot.
func filesLike(extensions ...string) cobra.CompletionFunc {
	return cobra.FixedCompletions(extensions, cobra.ShellCompDirectiveFilterFileExt)
}

var folders = cobra.FixedCompletions(nil, cobra.ShellCompDirectiveFilterDirs)

// completeModel serves a command whose only argument is a model.
func completeModel(command *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
	if len(args) > 0 {
		return cobra.NoFileCompletions(command, args, typed)
	}
	return filesLike("onnx")(command, args, typed)
}

func inputExtensions() []string {
	return append(converted[string](tensorio.Formats()), feed.ImageExtensions...)
}

func completeModelAndInputs(command *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
	if len(args) == 0 {
		return completeModel(command, args, typed)
	}
	return filesLike(inputExtensions()...)(command, args, typed)
}

// namesInModel completes names from the model that has been typed, each followed by suffix.
// It only decodes the file, as compiling would keep the shell waiting.
func namesInModel(suffix string, list func(*onnxpb.Graph) []string) cobra.CompletionFunc {
	return func(_ *cobra.Command, args []string, typed string) (words []string, _ cobra.ShellCompDirective) {
		directive := cobra.ShellCompDirectiveNoFileComp
		if suffix != "" {
			directive |= cobra.ShellCompDirectiveNoSpace
		}
		if len(args) == 0 || atomicfile.IsStream(args[0]) {
			return nil, directive
		}
		file, err := importer.Describe(args[0], quota.Limits{})
		if err != nil {
			return nil, directive
		}
		for _, name := range list(file.Graph) {
			if name != "" && strings.HasPrefix(name, typed) && safeToComplete.MatchString(name) {
				words = append(words, name+suffix)
			}
		}
		slices.Sort(words)
		return slices.Compact(words), directive
	}
}

// safeToComplete leaves out names that a shell would interpret: bash's compgen expands the words that it is given.
var safeToComplete = regexp.MustCompile(`^[\pL\pN_./:+-]+$`)

var (
	completeInputName = namesInModel("=", func(g *onnxpb.Graph) (names []string) {
		for _, input := range g.FedInputs() {
			names = append(names, input.Name)
		}
		return names
	})
	completeSize = namesInModel("=", func(g *onnxpb.Graph) (names []string) {
		for _, input := range g.Inputs {
			if input.Type == nil {
				continue
			}
			for _, dim := range input.Type.Dims {
				names = append(names, dim.Name)
			}
		}
		return names
	})
	completeValue = namesInModel("", func(g *onnxpb.Graph) (names []string) {
		for _, node := range g.Nodes {
			names = append(names, node.Outputs...)
		}
		return names
	})
)

// completeInput completes NAME=, and then the file. Shells do not look for files in the middle of a word.
func completeInput(command *cobra.Command, args []string, typed string) (words []string, _ cobra.ShellCompDirective) {
	name, path, hasName := strings.Cut(typed, "=")
	if !hasName {
		return completeInputName(command, args, typed)
	}
	directive := cobra.ShellCompDirectiveNoFileComp
	dir, start := filepath.Split(path)
	entries, _ := os.ReadDir(cmp.Or(dir, "."))
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), start) || !safeToComplete.MatchString(entry.Name()) {
			continue
		}
		word, extension := name+"="+dir+entry.Name(), strings.TrimPrefix(filepath.Ext(entry.Name()), ".")
		if info, err := os.Stat(dir + entry.Name()); err == nil && info.IsDir() {
			words, directive = append(words, word+"/"), directive|cobra.ShellCompDirectiveNoSpace
		} else if slices.Contains(inputExtensions(), strings.ToLower(extension)) {
			words = append(words, word)
		}
	}
	return words, directive
}
