package serve

import (
	"os"
	"path/filepath"
	"testing"
)

func TestAStampCoversTheRootOfAModelTwoFoldersDeep(t *testing.T) {
	root := t.TempDir()
	tokenizer, model := filepath.Join(root, "tokenizer.json"), filepath.Join(root, "onnx", "int8", "model.onnx")
	if err := os.MkdirAll(filepath.Dir(model), 0o777); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(tokenizer, nil, 0o666); err != nil {
		t.Fatal(err)
	}
	if got := (stamp{}).withConfiguration(model); got[tokenizer] == nil {
		t.Errorf("%v lacks %s", got, tokenizer)
	}
}
