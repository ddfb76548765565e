package serve

import (
	"net/http"
	"strings"
	"testing"

	"connectrpc.com/connect"
	"connectrpc.com/grpchealth"

	"github.com/kn/kn/limits"
	pb "github.com/kn/kn/serve/internal/inferencepb"
)

func (s *server) useHTTP2() {
	protocols := new(http.Protocols)
	protocols.SetUnencryptedHTTP2(true)
	s.client.Transport = &http.Transport{Protocols: protocols}
}

func callGRPC[Response, Request any](s *server, method, key string, message *Request, options ...connect.ClientOption) (*Response, error) {
	client := connect.NewClient[Request, Response](s.client, "http://"+s.address+"/"+inferenceService+"/"+method, append(options, connect.WithGRPC())...)
	r := connect.NewRequest(message)
	r.Header().Set("Authorization", "Bearer "+key)
	response, err := client.CallUnary(s.t.Context(), r)
	if err != nil {
		return nil, err
	}
	return response.Msg, nil
}

func inferMessage(model string, values ...int64) *pb.ModelInferRequest {
	return &pb.ModelInferRequest{ModelName: model, Id: "7", Inputs: []*pb.ModelInferRequest_InferInputTensor{
		{Name: "x", Datatype: "INT64", Shape: []int64{1, int64(len(values))}, Contents: &pb.InferTensorContents{Int64Contents: values}},
	}}
}

func TestTheProtocolOverGRPC(t *testing.T) {
	s := startUnloaded(t, Config{
		Models: only(save(t, "", lookup(1))), Access: Access{Key: "k"}, Limits: Limits{BodyBytes: 100000},
		ModelLimits: limits.Set{MemoryBytes: 16 << 20},
	})
	s.useHTTP2()
	health := grpchealth.NewClient(s.client, "http://"+s.address, connect.WithGRPC())
	for _, want := range []grpchealth.Status{grpchealth.StatusNotServing, grpchealth.StatusServing} {
		if got, err := health.Check(t.Context(), &grpchealth.CheckRequest{}); err != nil || got.Status != want {
			t.Errorf("health is %v, %v; want %v", got, err, want)
		}
		ready, err := callGRPC[pb.ServerReadyResponse](s, "ServerReady", "", &pb.ServerReadyRequest{})
		if err != nil || ready.GetReady() != (want == grpchealth.StatusServing) {
			t.Errorf("ready is %v, %v", ready, err)
		}
		if err := s.Load(t.Context()); err != nil {
			t.Fatal(err)
		}
	}
	plain, gzip := connect.WithClientOptions(), connect.WithSendGzip()
	for _, option := range []connect.ClientOption{plain, gzip} {
		got, err := callGRPC[pb.ModelInferResponse](s, "ModelInfer", "k", inferMessage("m", 2), option)
		if err != nil || got.GetId() != "7" || string(got.GetRawOutputContents()[0]) != "\x00\x00\x00\x40" {
			t.Errorf("got %v, %v", got, err)
		}
	}
	large, swelling := inferMessage("m", make([]int64, 100000)...), inferMessage("m", 1)
	swelling.Outputs = make([]*pb.ModelInferRequest_InferRequestedOutputTensor, 40000)
	for _, c := range []struct {
		method, key string
		message     *pb.ModelInferRequest
		option      connect.ClientOption
		code        connect.Code
		want        string
	}{
		{"ModelInfer", "", inferMessage("m", 1), plain, connect.CodeUnauthenticated, "API key"},
		{"ModelInfer", "k", inferMessage("other", 1), plain, connect.CodeNotFound, "no model"},
		{"ModelInfer", "k", inferMessage("m", 9), plain, connect.CodeInvalidArgument, "range"},
		{"ModelInfer", "k", large, plain, connect.CodeResourceExhausted, "at most"},
		{"ModelInfer", "k", large, gzip, connect.CodeResourceExhausted, "at most"},
		{"ModelInfer", "k", swelling, plain, connect.CodeResourceExhausted, "memory"},
		{"ModelMetadata", "k", large, gzip, connect.CodeResourceExhausted, "max"},
		{"ModelStatistics", "k", inferMessage("m", 1), plain, connect.CodeUnimplemented, "nothing at"},
	} {
		_, err := callGRPC[pb.ModelInferResponse](s, c.method, c.key, c.message, c.option)
		if connect.CodeOf(err) != c.code || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %v and %q", c.method, err, c.code, c.want)
		}
	}
	s.expect(415, "for gRPC", "/"+inferenceService+"/ModelInfer", "{}", "Authorization", "Bearer k", "Content-Type", "application/json")
}
