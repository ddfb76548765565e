package main

import (
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"

	"google.golang.org/protobuf/encoding/protowire"
)

// A question is a request, and what its answer must be.
type question struct {
	path, encoding string
	body           []byte
	status         string
	isRight        func(answer []byte) bool
}

const tablePath = "/v2/models/table/infer"

var kinds = []struct {
	name string
	make func(*models, *rand.Rand) question
}{
	{"tensors as JSON", func(_ *models, r *rand.Rand) question { return lookUp(drawIndices(r)) }},
	{"tensors over gRPC", func(_ *models, r *rand.Rand) question { return lookUpOverGRPC(drawIndices(r)) }},
	{"embeddings", func(m *models, r *rand.Rand) question { return m.embed(r.IntN(len(prompts))) }},
	{"completions", func(m *models, r *rand.Rand) question { return m.complete(r.IntN(len(prompts)), false) }},
	{"streams", func(m *models, r *rand.Rand) question { return m.complete(r.IntN(len(prompts)), true) }},
	{"bad: an index out of range", func(*models, *rand.Rand) question { return lookUp([]int64{1, tableSize}).refused("400", "range") }},
	{"bad: half of the JSON", func(_ *models, r *rand.Rand) question {
		q := lookUp(drawIndices(r))
		q.body = q.body[:r.IntN(len(q.body))]
		return q.refused("400", "not valid JSON")
	}},
	{"bad: a text that is too long", func(*models, *rand.Rand) question {
		return question{path: "/v1/embeddings", body: fmt.Appendf(nil, `{"model":"embedder","input":%q}`, strings.Repeat("a ", 100))}.
			refused("400", "text 0: the text has 102 tokens")
	}},
	{"bad: a large body", func(*models, *rand.Rand) question {
		return question{path: tablePath, body: make([]byte, bodyBytes+1)}.refused("413", "at most")
	}},
	{"bad: a body that inflates", func(*models, *rand.Rand) question {
		return question{path: tablePath, body: inflating(), encoding: "gzip"}.refused("413", "at most")
	}},
}

var inflating = sync.OnceValue(func() []byte {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, _ = w.Write(make([]byte, 100*bodyBytes)) // to memory
	_ = w.Close()
	return packed.Bytes()
})

func (q question) refused(status, reason string) question {
	q.status, q.isRight = status, func(answer []byte) bool { return bytes.Contains(answer, []byte(reason)) }
	return q
}

// drawIndices returns some rows of two.
func drawIndices(r *rand.Rand) []int64 {
	indices := make([]int64, 2*(1+r.IntN(4)))
	for i := range indices {
		indices[i] = r.Int64N(tableSize)
	}
	return indices
}

// byOneEdition reports whether what is wanted of either table is there, and so not a mix of the two.
func byOneEdition(indices []int64, isThere func(want []float32) bool) bool {
	return slices.ContainsFunc(steps, func(step float32) bool {
		want := make([]float32, len(indices))
		for i, index := range indices {
			want[i] = step * float32(index)
		}
		return isThere(want)
	})
}

func lookUp(indices []int64) question {
	data, _ := json.Marshal(indices)
	body := fmt.Appendf(nil, `{"inputs":[{"name":"x","datatype":"INT64","shape":[%d,2],"data":%s}]}`, len(indices)/2, data)
	return question{path: tablePath, body: body, status: "200", isRight: func(answer []byte) bool {
		var got struct{ Outputs [1]struct{ Data []float32 } }
		return json.Unmarshal(answer, &got) == nil &&
			byOneEdition(indices, func(want []float32) bool { return slices.Equal(got.Outputs[0].Data, want) })
	}}
}

func field(number protowire.Number, value []byte) []byte {
	return protowire.AppendBytes(protowire.AppendTag(nil, number, protowire.BytesType), value)
}

func lookUpOverGRPC(indices []int64) question {
	raw, _ := binary.Append(nil, binary.LittleEndian, indices)
	input := slices.Concat(field(1, []byte("x")), field(2, []byte("INT64")), field(3, []byte{byte(len(indices) / 2), 2}))
	message := slices.Concat(field(1, []byte("table")), field(5, input), field(7, raw))
	return question{
		path: "/inference.GRPCInferenceService/ModelInfer", status: "grpc 0",
		body: append(binary.BigEndian.AppendUint32([]byte{0}, uint32(len(message))), message...),
		isRight: func(answer []byte) bool {
			return byOneEdition(indices, func(want []float32) bool {
				raw, _ := binary.Append(nil, binary.LittleEndian, want)
				return bytes.HasSuffix(answer, field(6, raw))
			})
		},
	}
}

func (m *models) embed(prompt int) question {
	body := fmt.Appendf(nil, `{"model":"embedder","input":%q}`, prompts[prompt])
	return question{path: "/v1/embeddings", body: body, status: "200", isRight: func(answer []byte) bool {
		var got struct {
			Data  [1]struct{ Embedding []float32 }
			Usage map[string]int
		}
		near := func(a, b float32) bool { return math.Abs(float64(a-b)) < 1e-5 }
		return json.Unmarshal(answer, &got) == nil && got.Usage["total_tokens"] == m.tokens[prompt] &&
			slices.EqualFunc(got.Data[0].Embedding, m.vectors[prompt], near)
	}}
}

func (m *models) complete(prompt int, streams bool) question {
	body := fmt.Appendf(nil, `{"model":"generator","prompt":%q,"max_tokens":%d,"stream":%t}`, prompts[prompt], replyTokens, streams)
	return question{path: "/v1/completions", body: body, status: "200", isRight: func(answer []byte) bool {
		events, hasEnd := bytes.CutSuffix(answer, []byte("\n\ndata: [DONE]\n\n"))
		reply := ""
		for event := range bytes.SplitSeq(events, []byte("\n\n")) {
			var got struct{ Choices [1]struct{ Text string } }
			if json.Unmarshal(bytes.TrimPrefix(event, []byte("data: ")), &got) != nil {
				return false
			}
			reply += got.Choices[0].Text
		}
		return hasEnd == streams && reply == m.replies[prompt]
	}}
}
