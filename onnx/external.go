package onnx

import (
	"io"
	"path"
	"slices"

	"github.com/kn/kn/internal/core/bug"
	"github.com/kn/kn/internal/onnx/files"
	"github.com/kn/kn/internal/onnx/onnxpb"
)

// ExternalFiles lists the files that hold a model's external data, as sorted paths with slashes from the model's folder.
// They need not exist, nor need kn support the model's operators. A path that leads out of the folder is an error.
// Of the options, only [WithLimits] matters.
func ExternalFiles(name string, options ...Option) (_ []string, err error) {
	defer bug.Catch(&err)
	s, err := settingsFrom(options)
	if err != nil {
		return nil, err
	}
	file, err := files.OnDisk(name, s.limits)
	if err != nil {
		return nil, err
	}
	var model *onnxpb.Model
	err = file.Read(func(r io.ReaderAt) (err error) {
		model, err = onnxpb.ReadModel(r, file.Size(), s.limits)
		return err
	})
	if err != nil {
		return nil, file.Blame(err)
	}
	locations := model.ExternalLocations()
	for i, location := range locations {
		if err := files.CheckLocation(location); err != nil {
			return nil, file.Blame(err)
		}
		locations[i] = path.Clean(location)
	}
	slices.Sort(locations)
	return slices.Compact(locations), nil
}
