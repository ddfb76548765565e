package bulk_test

import (
	"bytes"
	"io"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/kn/kn/bulk"
	"github.com/kn/kn/internal/testing/bulktest"
)

func record(t *testing.T, rows string) arrow.RecordBatch {
	schema := arrow.NewSchema([]arrow.Field{
		{Name: "error", Type: arrow.PrimitiveTypes.Int8, Nullable: true},
		{Name: "x", Type: arrow.ListOf(arrow.PrimitiveTypes.Float64), Nullable: true},
	}, nil)
	made, _, err := array.RecordFromJSON(memory.DefaultAllocator, schema, strings.NewReader(rows))
	must(t, err)
	return made
}

func TestAStreamAnswersBeforeItEnds(t *testing.T) {
	bulktest.Enter(t)
	in, toJob := io.Pipe()
	fromJob, out := io.Pipe()
	job := bulk.Job{Model: "matrix.onnx", Keep: []string{"error"}, Outputs: []string{"sum"}, Rejects: "bad.jsonl"}
	done := make(chan error, 1)
	go func() {
		_, err := job.Stream(t.Context(), in, out)
		out.CloseWithError(err)
		in.CloseWithError(err)
		done <- err
	}()
	rows := record(t, `[{"error":1,"x":[1,2,3]}, {"error":2,"x":[1,1e300,3]}, {"error":3,"x":[4,5,6]}]`)
	writer := ipc.NewWriter(toJob, ipc.WithSchema(rows.Schema()))
	must(t, writer.Write(rows))
	reader, err := ipc.NewReader(fromJob)
	if must(t, err); !reader.Next() {
		t.Fatal(reader.Err())
	}
	var got strings.Builder
	must(t, array.RecordToJSON(reader.RecordBatch(), &got))
	same(t, got.String(), `{"error":1,"error_output":null,"sum":6}
{"error":2,"error_output":"column \"x\": it has 1e+300, which f32 cannot hold","sum":null}
{"error":3,"error_output":null,"sum":15}
`)
	must(t, writer.Close())
	same(t, reader.Next(), false)
	must(t, <-done)
	if rejects := get(t, "bad.jsonl"); !strings.HasPrefix(rejects, `{"file":"-","row":2,`) {
		t.Errorf("the rejects are %s", rejects)
	}
}

func TestABrokenStreamIsAnError(t *testing.T) {
	bulktest.Enter(t)
	var whole bytes.Buffer
	rows := record(t, `[{"x":[1,2,3]}]`)
	must(t, ipc.NewWriter(&whole, ipc.WithSchema(rows.Schema())).Write(rows))
	for _, rejects := range []string{"", "bad.jsonl"} {
		for _, broken := range []string{"", "a,b,c\n1,2,3\n", whole.String()[:40], whole.String()[:whole.Len()-5]} {
			_, err := bulk.Job{Model: "matrix.onnx", Rejects: rejects}.Stream(t.Context(), strings.NewReader(broken), io.Discard)
			fails(t, err, "the stream: ")
		}
	}
}
