package onnx

import (
	"fmt"

	"github.com/kn/kn/internal/core/quota"
	"github.com/kn/kn/internal/onnx/files"
	"github.com/kn/kn/internal/onnx/importer"
	"github.com/kn/kn/internal/onnx/outline"
)

func init() { outline.Read = readOutline }

func readOutline(path string, bounds quota.Limits) (*outline.File, error) {
	file, err := files.OnDisk(path, bounds)
	if err != nil {
		return nil, err
	}
	described, err := importer.Describe(file, bounds)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return described, nil
}
