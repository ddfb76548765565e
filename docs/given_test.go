package docs

// givenEverywhere declares the names that a fragment on any page may use without declaring them.
const givenEverywhere = `
	ctx context.Context
	err error
	g *graph.Graph
	m *kn.Model
	t *testing.T
	in, out, inputs kn.Tensors
`

// given declares more such names, for the fragments of one page.
var given = map[string]string{
	"README.md":        "w, b *tensor.Tensor",
	"docs/arrays.md":   "data []float32; rows, cols int",
	"docs/autodiff.md": "miss, w, b, rate graph.Value",
	"docs/dynamic.md":  "scores, h, w, x graph.Value",
}

// standardPackages may be used by a fragment, as may all of kn's public packages.
var standardPackages = []string{
	"bytes", "context", "embed", "errors", "fmt", "image", "io", "log", "math", "net/http", "os", "slices", "strings",
	"testing", "testing/fstest", "time",
}
