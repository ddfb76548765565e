package cases

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/kn/kn"
	"github.com/kn/kn/limits"
	"github.com/kn/kn/tensorio"
)

// A DataSetError is what went wrong with the data set at a path.
type DataSetError struct {
	Path string
	Err  error
}

func (e *DataSetError) Error() string { return fmt.Sprintf("%s: %v", filepath.Base(e.Path), e.Err) }

func (e *DataSetError) Unwrap() error { return e.Err }

// Check opens the model, runs it on each data set, and returns the first error or difference. The limits hold for the
// model and for the tensor files. Random operators have a fixed seed, so that the verdict is always the same.
func (c Case) Check(ctx context.Context, limit Limit, set limits.Set, options ...kn.Option) error {
	dataSets, err := c.DataSets()
	if err != nil {
		return err
	}
	model, err := kn.Open(c.Model(), append([]kn.Option{kn.WithLimits(set), kn.WithSeed(0)}, options...)...)
	if err != nil {
		return err
	}
	defer model.Close()
	for _, dataSet := range dataSets {
		if err := checkDataSet(ctx, model, dataSet, limit, tensorio.WithLimits(set)); err != nil {
			return &DataSetError{dataSet, err}
		}
	}
	return nil
}

func checkDataSet(ctx context.Context, model *kn.Model, dataSet string, limit Limit, option tensorio.Option) error {
	inputs, err := ReadInputs(dataSet, model.Inputs(), model.OptionalInputs(), option)
	if err != nil {
		return err
	}
	want, err := ReadOutputs(dataSet, model.Outputs(), option)
	if err != nil {
		return err
	}
	got, err := model.Run(ctx, inputs)
	if err != nil {
		return err
	}
	names := Names(WithItems(model.Outputs(), want))
	if given := Names(WithItems(model.Outputs(), got)); !slices.Equal(given, names) {
		return fmt.Errorf("the outputs are %q, but %q are expected", given, names)
	}
	return Agree(names, got, want, limit)
}
