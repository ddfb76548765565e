package onnx_test

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/kn/kn"
	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/core/elem"
	"github.com/kn/kn/internal/onnx/onnxpb"
	"github.com/kn/kn/onnx"
)

func TestExternalFiles(t *testing.T) {
	at := func(location string) *onnxpb.Tensor {
		return &onnxpb.Tensor{Name: location, DType: dtype.F32, Dims: []int{2}, External: map[string]string{"location": location}}
	}
	value := func(location string) []*onnxpb.Attribute {
		return []*onnxpb.Attribute{{Name: "value", Kind: onnxpb.TensorKind, Tensor: at(location)}}
	}
	m := weightsModel("location", "./weights")
	m.Graph.Initializers = append(m.Graph.Initializers, at("weights"))
	m.Graph.SparseInitializers = []*onnxpb.SparseTensor{{Values: at("values"), Indices: at("indices"), Dims: []int64{4}}}
	m.Graph.Nodes = []*onnxpb.Node{{Op: "Unheard", Attributes: append(value("sub/constant"),
		&onnxpb.Attribute{Name: "body", Kind: onnxpb.GraphKind, Graph: &onnxpb.Graph{Initializers: []*onnxpb.Tensor{at("branch")}}})}}
	m.Functions = []*onnxpb.Function{
		{Name: "F", Defaults: value("default"), Nodes: []*onnxpb.Node{{Op: "Constant", Attributes: value("function")}}},
	}
	got, err := onnx.ExternalFiles(store(t, m.Encode(), t.TempDir(), "model.onnx"))
	failOn(t, err)
	if want := []string{"branch", "default", "function", "indices", "sub/constant", "values", "weights"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	_, err = onnx.ExternalFiles(store(t, weightsModel("location", "../w").Encode(), t.TempDir(), "model.onnx"))
	wantWords(t, err, "outside")
	_, err = onnx.ExternalFiles(store(t, []byte("<html>"), t.TempDir(), "page.onnx"))
	wantWords(t, err, "page.onnx")
}

func TestCacheWithASharedStore(t *testing.T) {
	root, data := t.TempDir(), elem.Bytes(largeWeights)
	cache := filepath.Join(root, "hub")
	marker := store(t, nil, cache, "blobs", ".huggingface-shared-blobs")
	model := store(t, weightsModel("location", "model.data").Encode(), cache, "blobs", "a1", "a1a1")
	shared := store(t, data, cache, "blobs", "b2", "b2b2")
	// open makes a model in a folder of the cache, whose data links to target.
	open := func(folder, target string) (*kn.Model, error) {
		link(t, target, cache, folder, "model.data")
		return kn.Open(link(t, model, cache, folder, "model.onnx"))
	}
	refused := func(_ *kn.Model, err error) {
		t.Helper()
		wantWords(t, err, "outside")
	}
	wantWeights(t)(open("models--a--b/snapshots/1/onnx", link(t, shared, cache, "models--a--b", "blobs", "far")))
	wantWeights(t)(open("models--a--b/snapshots/2", store(t, data, cache, "models--a--b", "blobs", "near")))

	secret := store(t, data, root, "token")
	refused(open("models--a--b/snapshots/3", link(t, secret, cache, "models--a--b", "blobs", "token")))
	refused(open("models--a--b/snapshots/4", store(t, data, cache, "models--c--d", "blobs", "theirs")))
	refused(open("unpacked/snapshots/5", shared))
	link(t, root, cache, "models--e--f", "blobs")
	refused(open("models--e--f/snapshots/6", secret))
	failOn(t, os.Remove(marker))
	refused(open("models--a--b/snapshots/7", shared))
}
