package main

import (
	"archive/zip"
	"bytes"
	"io/fs"
	"testing"
)

// .ci/release unpacks the other kind of archive, and runs what is in it.
func TestAZipHoldsItsFilesInOneFolder(t *testing.T) {
	files := []file{{"kncli.exe", 0o755, []byte("program")}, {"docs/cli.md", 0o644, []byte("page")}}
	archive, err := zipped("kncli_v1", files)
	if err != nil {
		t.Fatal(err)
	}
	unpacked, err := zip.NewReader(bytes.NewReader(archive), int64(len(archive)))
	if err != nil {
		t.Fatal(err)
	}
	for i, f := range files {
		data, err := fs.ReadFile(unpacked, "kncli_v1/"+f.name)
		if entry := unpacked.File[i]; err != nil || !bytes.Equal(data, f.data) || entry.Mode() != f.mode {
			t.Errorf("%s: got %q, the mode %v and the error %v", f.name, data, entry.Mode(), err)
		}
	}
}
