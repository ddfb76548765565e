package serve

import (
	"bytes"
	"context"
	"encoding/binary"
	"io"
	"math"
	"net/http"
	"slices"

	"connectrpc.com/connect"
	"connectrpc.com/grpchealth"
	"connectrpc.com/grpcreflect"

	"github.com/kn/kn/serve/internal/decode"
	pb "github.com/kn/kn/serve/internal/inferencepb"
	"github.com/kn/kn/serve/internal/oip"
	"github.com/kn/kn/serve/internal/refusal"
)

const (
	inferenceService = "inference.GRPCInferenceService"
	// smallMessage bounds each message but an inference's.
	smallMessage = 8 << 10
	// frameBytes come before each message: whether it is compressed, and its length.
	frameBytes = 5
)

// exchangeKey leads from the context of a call back to its exchange.
type exchangeKey struct{}

func isGRPC(r *http.Request) bool {
	contentType := r.Header.Get("Content-Type")
	return contentType == "application/grpc" || contentType == "application/grpc+proto"
}

// Tensors hardly shrink, and most clients accept gzip without being asked.
func neverCompress() connect.HandlerOption { return connect.WithCompressMinBytes(math.MaxInt) }

func (h *Handler) addGRPCRoutes() {
	small := connect.WithHandlerOptions(connect.WithReadMaxBytes(smallMessage), neverCompress())
	add := func(rt route, prepare func(*exchange) error) func(string, http.Handler) {
		return func(path string, handler http.Handler) {
			rt.method, rt.answer = http.MethodPost, func(x *exchange) error { return x.call(prepare, handler) }
			h.add(rt, path)
		}
	}
	add(route{name: "grpc_live", health: true}, prepareSmall)(unary("ServerLive", serverLive, small))
	add(route{name: "grpc_ready", health: true}, prepareSmall)(unary("ServerReady", serverReady, small))
	add(route{name: "grpc_model_ready", health: true}, prepareSmall)(unary("ModelReady", modelReady, small))
	add(route{name: "grpc_server_metadata"}, prepareSmall)(unary("ServerMetadata", serverMetadata, small))
	add(route{name: "grpc_model_metadata"}, prepareSmall)(unary("ModelMetadata", modelMetadata, small))
	add(route{name: "grpc_infer"}, prepareInfer)(unary("ModelInfer", modelInfer, neverCompress()))
	add(route{name: "grpc_health", health: true}, prepareSmall)(grpchealth.NewHandler(healthChecker{h}, small))
	reflector := grpcreflect.NewStaticReflector(inferenceService, grpchealth.HealthV1ServiceName)
	add(route{name: "grpc_reflection"}, prepareSmall)(grpcreflect.NewHandlerV1(reflector, small))
	add(route{name: "grpc_reflection"}, prepareSmall)(grpcreflect.NewHandlerV1Alpha(reflector, small))
}

// call hands a request to connect. That speaks other protocols too, whose decoding is not bounded here.
func (x *exchange) call(prepare func(*exchange) error, handler http.Handler) error {
	if !isGRPC(x.r) {
		return refusal.New(http.StatusUnsupportedMediaType, "this path is for gRPC, with messages in protobuf")
	}
	original := x.r
	x.r = original.WithContext(context.WithValue(x.ctx, exchangeKey{}, x))
	err := prepare(x)
	prepared := x.r
	if x.r = original; err != nil {
		return err
	}
	handler.ServeHTTP(x.w, prepared)
	return nil
}

func prepareSmall(x *exchange) error {
	x.r.Body = http.MaxBytesReader(x.w, x.r.Body, 16*smallMessage) // reflection sends several
	x.hurryClient()
	return nil
}

// prepareInfer reads and inflates the message ahead of connect, so that memory is taken before it is allocated.
func prepareInfer(x *exchange) error {
	x.status = http.StatusBadRequest // unless connect can decode it
	var frame [frameBytes]byte
	if _, err := io.ReadFull(x.r.Body, frame[:]); err != nil {
		return decode.ReadError(err)
	}
	x.r.ContentLength = int64(binary.BigEndian.Uint32(frame[1:]))
	message, err := x.readBody()
	switch {
	case err != nil:
		return err
	case int64(len(message)) != x.r.ContentLength || frame[0] > 1:
		return refusal.Bad("the body is not one gRPC message")
	case frame[0] == 1:
		if message, err = decode.Inflate(message, x.r.Header.Get("Grpc-Encoding"), x.config.Limits.BodyBytes, x.memory); err != nil {
			return err
		}
	}
	x.r.Header = x.r.Header.Clone()
	x.r.Header.Del("Grpc-Encoding")
	x.r.ContentLength = -1
	x.r.Body = io.NopCloser(io.MultiReader(
		bytes.NewReader(binary.BigEndian.AppendUint32([]byte{0}, uint32(len(message)))), bytes.NewReader(message)))
	return x.memory.Take(2*int64(len(message)) + oip.DecodedSize(message)) // connect's buffer doubles as it fills
}

func unary[Request, Response any](
	method string, answer func(context.Context, *exchange, *Request) (*Response, error), options connect.HandlerOption,
) (string, http.Handler) {
	path := "/" + inferenceService + "/" + method
	return path, connect.NewUnaryHandlerSimple(path, func(ctx context.Context, request *Request) (*Response, error) {
		x := ctx.Value(exchangeKey{}).(*exchange)
		x.status = http.StatusOK
		response, err := answer(ctx, x, request)
		if x.hurryClient(); err != nil {
			return nil, x.forGRPC(err)
		}
		return response, nil
	}, options)
}

func serverLive(context.Context, *exchange, *pb.ServerLiveRequest) (*pb.ServerLiveResponse, error) {
	return &pb.ServerLiveResponse{Live: true}, nil
}

func serverReady(_ context.Context, x *exchange, _ *pb.ServerReadyRequest) (*pb.ServerReadyResponse, error) {
	return &pb.ServerReadyResponse{Ready: x.isReady()}, nil
}

func modelReady(_ context.Context, x *exchange, request *pb.ModelReadyRequest) (*pb.ModelReadyResponse, error) {
	isServed := x.find(request.GetName(), request.GetVersion()) == nil
	return &pb.ModelReadyResponse{Ready: isServed && x.slot.peek() != nil}, nil
}

func serverMetadata(_ context.Context, x *exchange, _ *pb.ServerMetadataRequest) (*pb.ServerMetadataResponse, error) {
	return &pb.ServerMetadataResponse{Name: serverName, Version: x.config.Version, Extensions: []string{binaryExtension}}, nil
}

func modelMetadata(_ context.Context, x *exchange, request *pb.ModelMetadataRequest) (*pb.ModelMetadataResponse, error) {
	if err := x.find(request.GetName(), request.GetVersion()); err != nil {
		return nil, err
	}
	inputs, outputs, err := x.ports()
	convert := func(ports []portMetadata) (list []*pb.ModelMetadataResponse_TensorMetadata) {
		for _, p := range ports {
			list = append(list, &pb.ModelMetadataResponse_TensorMetadata{Name: p.Name, Datatype: p.Datatype, Shape: p.Shape})
		}
		return list
	}
	return &pb.ModelMetadataResponse{
		Name: x.slot.Name, Versions: []string{onlyVersion}, Platform: platform, Inputs: convert(inputs), Outputs: convert(outputs),
	}, err
}

func modelInfer(ctx context.Context, x *exchange, given *pb.ModelInferRequest) (*pb.ModelInferResponse, error) {
	if err := x.find(given.GetModelName(), given.GetModelVersion()); err != nil {
		return nil, err
	}
	request, err := oip.FromGRPC(given, x.memory)
	if err != nil {
		return nil, err
	}
	response, err := x.infer(ctx, request)
	if err != nil {
		return nil, err
	}
	return response.ToGRPC(x.memory)
}

// healthChecker answers gRPC's own health service, which Kubernetes can probe.
type healthChecker struct{ handler *Handler }

func (c healthChecker) Check(_ context.Context, request *grpchealth.CheckRequest) (*grpchealth.CheckResponse, error) {
	switch {
	case !slices.Contains([]string{"", inferenceService}, request.Service):
		return nil, connect.NewError(connect.CodeNotFound, refusal.Bad("there is no service %.200q", request.Service))
	case c.handler.isReady():
		return &grpchealth.CheckResponse{Status: grpchealth.StatusServing}, nil
	}
	return &grpchealth.CheckResponse{Status: grpchealth.StatusNotServing}, nil
}
