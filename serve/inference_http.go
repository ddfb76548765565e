package serve

import (
	"net/http"
	"strconv"

	"github.com/kn/kn"
	"github.com/kn/kn/serve/internal/oip"
)

func (h *Handler) addInferenceRoutes() {
	const get, post = http.MethodGet, http.MethodPost
	ofModel := func(end string) []string {
		return []string{"/v2/models/{model}" + end, "/v2/models/{model}/versions/{version}" + end}
	}
	h.add(route{name: "live", method: get, health: true, answer: answerLive}, "/v2/health/live")
	h.add(route{name: "ready", method: get, health: true, answer: answerReady}, "/v2/health/ready")
	h.add(route{name: "model_ready", method: get, health: true, answer: answerModelReady}, ofModel("/ready")...)
	h.add(route{name: "server_metadata", method: get, answer: answerServerMetadata}, "/v2", "/v2/{$}")
	h.add(route{name: "model_metadata", method: get, answer: answerModelMetadata}, ofModel("")...)
	h.add(route{name: "infer", method: post, answer: answerInfer}, ofModel("/infer")...)
}

func (x *exchange) findByPath() error {
	return x.find(x.r.PathValue("model"), x.r.PathValue("version"))
}

func answerLive(x *exchange) error { return x.sendJSON(map[string]bool{"live": true}) }

func answerReady(x *exchange) error {
	return x.sendReadiness(x.isReady(), map[string]any{"live": true})
}

func answerModelReady(x *exchange) error {
	if err := x.findByPath(); err != nil {
		return err
	}
	return x.sendReadiness(x.slot.peek() != nil, map[string]any{"name": x.slot.Name})
}

func (x *exchange) sendReadiness(ready bool, answer map[string]any) error {
	if answer["ready"] = ready; !ready {
		x.status = http.StatusServiceUnavailable
	}
	return x.sendJSON(answer)
}

const (
	serverName      = "kn"
	binaryExtension = "binary_tensor_data"
	platform        = "onnx_onnxv1"
)

func answerServerMetadata(x *exchange) error {
	return x.sendJSON(map[string]any{"name": serverName, "version": x.config.Version, "extensions": []string{binaryExtension}})
}

type portMetadata struct {
	Name     string  `json:"name"`
	Datatype string  `json:"datatype"`
	Shape    []int64 `json:"shape"`
}

// ports describes the inputs and outputs of the model that find has found.
func (x *exchange) ports() (inputs, outputs []portMetadata, err error) {
	e, err := x.use()
	if err != nil {
		return nil, nil, err
	}
	defer e.release()
	m, err := e.tensors()
	if err != nil {
		return nil, nil, err
	}
	return describePorts(m.inputs), describePorts(m.outputs), nil
}

func describePorts(ports []kn.Port) []portMetadata {
	described := make([]portMetadata, len(ports))
	for i, port := range ports {
		sizes := make([]int64, len(port.Shape))
		for axis, size := range port.Shape {
			if n, fixed := size.Int(); fixed {
				sizes[axis] = int64(n)
			} else {
				sizes[axis] = -1
			}
		}
		if port.AnyRank {
			sizes = []int64{-1} // the protocol has no way to say so
		}
		described[i] = portMetadata{port.Name, oip.TypeName(port.DType), sizes}
	}
	return described
}

func answerModelMetadata(x *exchange) error {
	if err := x.findByPath(); err != nil {
		return err
	}
	inputs, outputs, err := x.ports()
	if err != nil {
		return err
	}
	return x.sendJSON(map[string]any{
		"name": x.slot.Name, "versions": []string{onlyVersion}, "platform": platform, "inputs": inputs, "outputs": outputs,
	})
}

func answerInfer(x *exchange) error {
	if err := x.findByPath(); err != nil {
		return err
	}
	body, err := x.body()
	if err != nil {
		return err
	}
	request, err := oip.FromHTTP(body, x.r.Header.Get(oip.JSONLengthHeader), x.memory)
	if err != nil {
		return err
	}
	response, err := x.infer(x.ctx, request)
	if err != nil {
		return err
	}
	parts, err := response.ToHTTP(x.memory)
	if err != nil {
		return err
	}
	contentType := jsonType
	if len(parts) > 1 {
		contentType = "application/octet-stream"
		x.w.Header().Set(oip.JSONLengthHeader, strconv.Itoa(len(parts[0])))
	}
	x.send(contentType, parts...)
	return nil
}
