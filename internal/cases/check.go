package cases

import (
	"context"
	"fmt"
	"path/filepath"

	"github.com/kn/kn"
)

// Check opens the model, runs it on each data set, and returns the first error or difference.
func (c Case) Check(ctx context.Context, limit Limit, options ...kn.Option) error {
	dataSets, err := c.DataSets()
	if err != nil {
		return err
	}
	model, err := kn.Open(c.Model(), options...)
	if err != nil {
		return err
	}
	defer model.Close()
	for _, dataSet := range dataSets {
		if err := checkDataSet(ctx, model, dataSet, limit); err != nil {
			return fmt.Errorf("%s: %w", filepath.Base(dataSet), err)
		}
	}
	return nil
}

func checkDataSet(ctx context.Context, model *kn.Model, dataSet string, limit Limit) error {
	inputs, err := ReadInputs(dataSet, Names(model.Inputs()))
	if err != nil {
		return err
	}
	names := Names(model.Outputs())
	want, err := ReadOutputs(dataSet, names)
	if err != nil {
		return err
	}
	got, err := model.Run(ctx, inputs)
	if err != nil {
		return err
	}
	return Agree(names, got, want, limit)
}
