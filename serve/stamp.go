package serve

import (
	"io/fs"
	"maps"
	"os"
	"path/filepath"

	"github.com/kn/kn/internal/layout"
	"github.com/kn/kn/limits"
	"github.com/kn/kn/onnx"
)

// A stamp has some files by their paths, to tell later whether they have changed. It is nil if it cannot tell.
type stamp map[string]fs.FileInfo

// add follows a link, as in a hub's cache.
func (s stamp) add(path string) (err error) {
	s[path], err = os.Stat(path)
	return err
}

// weightsOf covers an ONNX file and its external data. Opening the model will say what is wrong with them.
func weightsOf(file string, set limits.Set) stamp {
	s := stamp{}
	if s.add(file) != nil {
		return nil
	}
	names, err := onnx.ExternalFiles(file, onnx.WithLimits(set))
	for i := 0; i < len(names) && err == nil; i++ {
		err = s.add(filepath.Join(filepath.Dir(file), names[i]))
	}
	if err != nil {
		return nil
	}
	return s
}

// mostFiles keeps a model that lies in someone's home folder from having all of that looked at.
const mostFiles = 2000

// withConfiguration adds every file that a model of text might read. To load it once too often does no harm.
func (s stamp) withConfiguration(file string) stamp {
	beside, err := filepath.Abs(filepath.Dir(file))
	if s == nil || err != nil {
		return nil
	}
	places := layout.Around(beside, false)
	root := places[len(places)-1]
	all, seen := maps.Clone(s), 0
	err = fs.WalkDir(os.DirFS(root), ".", func(name string, entry fs.DirEntry, err error) error {
		switch seen++; {
		case err != nil:
			return err
		case seen > mostFiles:
			return fs.ErrInvalid
		case entry.IsDir() && entry.Name() == ".git":
			return fs.SkipDir
		case entry.IsDir() || layout.IsModel(name):
			return nil
		}
		return all.add(filepath.Join(root, name))
	})
	if err != nil {
		return nil
	}
	return all
}

func (s stamp) same(other stamp) bool {
	return s != nil && maps.EqualFunc(s, other, func(a, b fs.FileInfo) bool {
		return os.SameFile(a, b) && a.Size() == b.Size() && a.ModTime().Equal(b.ModTime())
	})
}

// isStale reports whether a file is known to have changed since.
func (s stamp) isStale() bool {
	now := stamp{}
	for path := range s {
		if now.add(path) != nil {
			return true
		}
	}
	return s != nil && !s.same(now)
}

func (s stamp) size() (bytes int64) {
	for _, info := range s {
		bytes += info.Size()
	}
	return bytes
}
