package serve

import (
	"context"
	"strings"
	"sync"
	"testing"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/onnx/onnxpb"
	"github.com/kn/kn/internal/testing/onnxtest"
	"github.com/kn/kn/serve/internal/batch"
)

func TestTheProtocolOverHTTP(t *testing.T) {
	s := startUnloaded(t, Config{Models: only(save(t, "", lookup(10))), Version: "v7"})
	s.expect(200, `"live":true`, "/v2/health/live", "")
	s.expect(503, `"ready":false`, "/v2/health/ready", "")
	s.expect(503, `"ready":false`, "/v2/models/m/ready", "")
	s.expect(503, "not loaded yet", inferPath, indices("[1,1]", "[1]"))
	if err := s.Load(t.Context()); err != nil {
		t.Fatal(err)
	}
	s.expect(200, `"ready":true`, "/v2/health/ready", "")
	s.expect(200, `{"name":"m","ready":true}`, "/v2/models/m/versions/1/ready", "")
	s.expect(200, `{"extensions":["binary_tensor_data"],"name":"kn","version":"v7"}`, "/v2", "")
	s.expect(200, `"inputs":[{"name":"x","datatype":"INT64","shape":[-1,-1]}]`, "/v2/models/m", "")
	s.expect(200, `[{"name":"y","datatype":"FP32","shape":[1,2],"data":[30,10]}]`, inferPath, indices("[1,2]", "[3,1]"))
	s.expect(200, `"data":[10]`, inferPath, "\ufeff"+indices("[1,1]", "[1]")+"\r\n")
	s.expect(200, `"shape":[0,2],"data":[]`, inferPath, indices("[0,2]", "[]"))

	s.expect(404, `{"error":"there is no model`, "/v2/models/other/infer", "{}")
	s.expect(404, "no version", "/v2/models/m/versions/2", "")
	s.expect(404, "nothing at", "/v3", "")
	s.expect(405, "must be POST", inferPath, "")
	s.expect(400, "is missing", inferPath, `{"inputs":[]}`)
	s.expect(400, "i64[1]", inferPath, indices("[1]", "[1]"))
	s.expect(400, "unknown output", inferPath, `{"inputs":[],"outputs":[{"name":"z"}]}`)
	s.expect(415, "br", inferPath, "{}", "Content-Encoding", "br")
	s.expect(400, "is for tensors", "/v1/embeddings", `{"input":"a"}`)

	if err := s.Close(); err != nil {
		t.Fatal(err)
	}
	s.expect(503, "shutting down", inferPath, indices("[1,1]", "[1]"))
}

// hold gives the model one slot, and keeps every run from starting until the result is called.
func (s *server) hold() (release func()) {
	m, gate := s.slots[0].peek().graph, make(chan struct{})
	limits := s.config.Limits.forQueue(m.mayJoin)
	limits.Slots = 1
	m.queue = batch.New(limits, s.slots[0].metrics, func(ctx context.Context, runs []*run) error {
		select {
		case <-gate:
		case <-ctx.Done():
		}
		return m.runAll(ctx, runs)
	})
	return func() { close(gate) }
}

const firstRun = `kn_batch_size_count{model="m"} 1`

// together sends the first request, and the others while that runs. Each has its body and a part of its answer.
func (s *server) together(requests [][2]string, waiting string) {
	release := s.hold()
	var clients sync.WaitGroup
	for i, r := range requests {
		clients.Go(func() {
			if got := s.ask(s.t.Context(), inferPath, r[0]); !strings.Contains(got, r[1]) {
				s.t.Errorf("%s: got %s, want %s", r[0], got, r[1])
			}
		})
		if i == 0 {
			s.await(firstRun)
		}
	}
	s.await(`kn_queue_length{model="m"} ` + waiting)
	release()
	clients.Wait()
}

func TestRequestsThatWaitAreJoined(t *testing.T) {
	s := start(t, Config{Models: only(save(t, "", lookup(10)))})
	s.together([][2]string{
		{indices("[1,1]", "[0]"), `"data":[0]`},
		{indices("[1,1]", "[1]"), `"shape":[1,1],"data":[10]`}, {indices("[2,1]", "[2,3]"), `"shape":[2,1],"data":[20,30]`},
		{indices("[1,2]", "[3,2]"), `"data":[30,20]`},
	}, "3")
	s.expect(200, `kn_batch_size_sum{model="m"} 4`+"\n"+`kn_batch_size_count{model="m"} 3`, "/metrics", "")
}

func TestABadRequestFailsAloneAndIsNotLogged(t *testing.T) {
	s := start(t, Config{Models: only(save(t, "", lookup(10)))})
	s.together([][2]string{
		{indices("[1,1]", "[0]"), `"data":[0]`},
		{indices("[1,1]", "[1]"), `"data":[10]`}, {indices("[1,1]", "[987654321987]"), "400 "}, {indices("[1,1]", "[2]"), `"data":[20]`},
	}, "3")
	s.expect(404, "987654321987", "/v2/models/987654321987", "")
	page := s.expect(200, `kn_requests_total{code="400",model="m",route="infer"} 1`, "/metrics", "")
	s.stop()
	if log := s.log.text.String(); strings.Contains(log+page, "987654321987") || !strings.Contains(log, `"route":"infer","model":"m","status":400`) {
		t.Errorf("the log is %s", log)
	}
}

func TestRowsThatMixAreNotJoined(t *testing.T) {
	m := onnxtest.New(17)
	x := m.Input("x", dtype.I64, "batch", 1)
	s := start(t, Config{Models: only(save(t, "", finish(m, m.Op("Add", x, m.Op("ReduceMax", x)))))})
	s.together([][2]string{
		{indices("[1,1]", "[0]"), `"data":[0]`}, {indices("[1,1]", "[1]"), `"data":[2]`}, {indices("[1,1]", "[50]"), `"data":[100]`},
	}, "2")
}

func TestStringsAreJoined(t *testing.T) {
	m := onnxtest.New(17)
	m.Opsets = append(m.Opsets, onnxpb.Opset{Domain: "ai.onnx.ml", Version: 2})
	encode := onnxtest.Attrs{"keys_strings": []string{"a", "b"}, "values_int64s": []int{1, 2}}
	s := start(t, Config{Models: only(save(t, "", finish(m, m.Op("ai.onnx.ml.LabelEncoder", m.Input("x", dtype.String, "batch"), encode))))})
	words := func(shape, data string) string { return strings.Replace(indices(shape, data), "INT64", "BYTES", 1) }
	s.together([][2]string{
		{words("[1]", `["a"]`), `"data":[1]`}, {words("[2]", `["b","a"]`), `"data":[2,1]`}, {words("[1]", `["b"]`), `"data":[2]`},
	}, "2")
	s.expect(200, `kn_batch_size_count{model="m"} 2`, "/metrics", "")
}

func TestASequenceIsAnOutputForEachItem(t *testing.T) {
	m := onnxtest.New(17)
	finish(m, m.Op("SplitToSequence", m.Input("x", dtype.I64, 2)))
	item := &onnxpb.Type{Category: onnxpb.TensorValue, DataType: m.Graph.Inputs[0].Type.DataType}
	m.Graph.Outputs[0].Type = &onnxpb.Type{Category: onnxpb.SequenceValue, Element: item}
	s := start(t, Config{Models: only(save(t, "", m.Encode()))})
	s.expect(200, `{"name":"y[1]","datatype":"INT64","shape":[1],"data":[6]}]`, inferPath, indices("[2]", "[5,6]"))
}
