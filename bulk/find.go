package bulk

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kn/kn/internal/feed"
)

// images is the format of a folder of them.
const images Format = "images"

// otherImages cannot be read. They count as rows all the same, so that none is passed over in silence.
var otherImages = []string{"avif", "bmp", "gif", "heic", "heif", "jfif", "jxl", "tif", "tiff", "webp"}

var formatsByExtension = map[string]Format{
	"parquet": Parquet, "pq": Parquet, "jsonl": JSONLines, "ndjson": JSONLines, "json": JSONLines, "csv": CSV, "tsv": CSV,
}

func formatOf(path string) Format {
	extension := strings.ToLower(strings.TrimPrefix(filepath.Ext(path), "."))
	if slices.Contains(feed.ImageExtensions, extension) || slices.Contains(otherImages, extension) {
		return images
	}
	return formatsByExtension[extension]
}

// A file is one to read.
type file struct {
	path string
	// given is the folder that it was found in, or else its own path.
	given string
}

// find lists the files that the inputs stand for. Of a folder it takes the images if the model does, and else the tables.
func (t *task) find(inputs []string, output string) (files []file, err error) {
	if len(inputs) == 0 {
		return nil, errors.New("there are no inputs")
	}
	for _, input := range inputs {
		info, err := os.Stat(input)
		switch {
		case err != nil:
			return nil, err
		case info.IsDir() && isSameFile(input, output):
			return nil, fmt.Errorf("%s cannot be both an input and the folder to write to", input)
		case info.IsDir():
			found, err := t.findInFolder(input, output)
			if err != nil {
				return nil, err
			}
			files = append(files, found...)
		case !info.Mode().IsRegular():
			return nil, fmt.Errorf("%s is a pipe or a device, but an input is read twice: save it as a file", input)
		case formatOf(input) == "":
			return nil, fmt.Errorf("the name %s does not end in .parquet, .jsonl, .csv, .tsv, .png or .jpg", input)
		default:
			files = append(files, file{input, input})
		}
	}
	return files, nil
}

func isSameFile(a, b string) bool {
	first, err := os.Stat(a)
	second, otherErr := os.Stat(b)
	return err == nil && otherErr == nil && os.SameFile(first, second)
}

func (t *task) findInFolder(folder, output string) ([]file, error) {
	var pictures, tables []file
	var others []string
	err := fs.WalkDir(os.DirFS(folder), ".", func(name string, entry fs.DirEntry, err error) error {
		path := filepath.Join(folder, name)
		if err != nil {
			return fmt.Errorf("%s: %w", folder, err)
		}
		// Spark and kn start their own files with an underscore, but cameras do that to photographs too.
		isHidden := name != "." && (entry.Name()[0] == '.' || entry.Name()[0] == '_' && formatOf(name) != images)
		switch {
		case entry.IsDir() && (isHidden || isSameFile(path, output)):
			return fs.SkipDir
		case entry.IsDir() || isHidden:
		case formatOf(name) == "" || entry.Type()&^fs.ModeSymlink != 0:
			others = append(others, path)
		case formatOf(name) == images:
			pictures = append(pictures, file{path, folder})
		case !isSameFile(path, t.Rejects):
			tables = append(tables, file{path, folder})
		}
		return nil
	})
	taken, left := tables, pictures
	port := t.model.inputs[0]
	_, unfit := feed.ImageSpec(port.Shape, t.Image.Layout, t.Image.Sizes)
	if len(tables) == 0 || len(pictures) > 0 && (unfit == nil || errors.Is(unfit, feed.ErrLayout)) {
		taken, left = pictures, tables
	}
	for _, f := range left {
		others = append(others, f.path)
	}
	if err == nil && len(taken) == 0 {
		err = fmt.Errorf("%s has no images, and no files of Parquet, JSON lines or CSV", folder)
	} else if err == nil && len(others) > 0 {
		t.note("%s: left out the files of other kinds (%d), such as %s", folder, len(others), others[0])
	}
	return taken, err
}
