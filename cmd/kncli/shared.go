package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/kn/kn"
	"github.com/kn/kn/cmd/kncli/internal/progress"
	"github.com/kn/kn/internal/core/quota"
	"github.com/kn/kn/limits"
)

// shared is what every command has, and finds through its context.
type shared struct {
	limits limits.Set
	status *progress.Line
}

type sharedKey struct{}

func (s *shared) into(ctx context.Context) context.Context {
	return context.WithValue(ctx, sharedKey{}, s)
}

func sharedBy(command *cobra.Command) *shared { return command.Context().Value(sharedKey{}).(*shared) }

// limitsOf returns what the --max flags say.
func limitsOf(command *cobra.Command) limits.Set { return sharedBy(command).limits }

// boundsOf is limitsOf for internal packages.
func boundsOf(command *cobra.Command) quota.Limits {
	bounds, _ := quota.New(limitsOf(command)) // each flag checked its value
	return bounds
}

// modelOptions returns the options that every model is opened with, followed by more.
func modelOptions(command *cobra.Command, more ...kn.Option) []kn.Option {
	return append([]kn.Option{kn.WithLimits(limitsOf(command))}, more...)
}

// working says on a terminal what the command is doing, if that takes a while. The command may print meanwhile.
func working(command *cobra.Command, format string, args ...any) (done func()) {
	return sharedBy(command).status.Begin(fmt.Sprintf(format, args...))
}

func openModel(command *cobra.Command, path string, more ...kn.Option) (*kn.Model, error) {
	defer working(command, "loading %s", path)()
	model, err := kn.Open(path, modelOptions(command, more...)...)
	if errors.Is(err, errors.ErrUnsupported) {
		err = fmt.Errorf("%w\nkncli inspect lists all that kn lacks for this model. %s", err, ifUnsupported)
	}
	return model, err
}

const ifUnsupported = "If it comes in several forms, try the plain export, before any optimiser or quantiser; " +
	"or export it again without those parts, or with each as an ONNX function"
