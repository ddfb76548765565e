package hub

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/kn/kn/internal/layout"
)

// chooseModel returns the ONNX file that a file or a folder stands for, and the others that it could have meant.
func (s *snapshot) chooseModel(given string) (model string, others []string, err error) {
	if s.has(given) {
		if !layout.IsModel(given) {
			return "", nil, fmt.Errorf("%s is not an ONNX file, whose name would end in .onnx", given)
		}
		return given, nil, nil
	}
	models := filter(s.within(given), layout.IsModel)
	if len(models) == 0 {
		return "", nil, s.noModel(given)
	}
	for _, fits := range []func(string) bool{
		func(file string) bool { return file == path.Join(given, layout.Model) },
		func(file string) bool { return file == path.Join(given, layout.Exports, layout.Model) },
		func(file string) bool { return path.Base(file) == layout.Model },
		func(file string) bool { return path.Base(file) == layout.MergedModel },
		layout.IsModel,
	} {
		if found := filter(models, fits); len(found) == 1 {
			return found[0], filter(models, func(file string) bool { return file != found[0] }), nil
		}
	}
	return "", nil, fmt.Errorf("there are several ONNX files, so name one, as in %s. They are %s", s.with(models[0]), list(models))
}

func (s *snapshot) noModel(given string) error {
	elsewhere := filter(s.files, layout.IsModel)
	switch {
	case len(elsewhere) > 0 && len(s.within(given)) > 0:
		return fmt.Errorf("%s has no ONNX file; there is %s", given, list(elsewhere))
	case len(elsewhere) > 0:
		return fmt.Errorf("%w; there is %s", s.lacks(given), list(elsewhere))
	case s.partial:
		return s.lacks("the ONNX file")
	}
	return fmt.Errorf("the repository has no ONNX file: look for an export of %s, or make one", s.id)
}

// within returns the files in a folder and below it.
func (s *snapshot) within(folder string) []string {
	return filter(s.files, func(file string) bool { return folder == "." || strings.HasPrefix(file, folder+"/") })
}

func filter(files []string, keep func(string) bool) []string {
	return slices.DeleteFunc(slices.Clone(files), func(file string) bool { return !keep(file) })
}

// list names files in a message.
func list(files []string) string {
	const most = 12
	if len(files) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(files[:most], ", "), len(files)-most)
	}
	return strings.Join(files, ", ")
}
