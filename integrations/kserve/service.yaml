# One model on the runtime in runtime.yaml. Replace storageUri with a folder that has a model.onnx, or a hub repository.
apiVersion: serving.kserve.io/v1beta1
kind: InferenceService
metadata:
  name: colours
spec:
  predictor:
    minReplicas: 1
    maxReplicas: 4
    scaleMetric: concurrency
    scaleTarget: 32
    model:
      runtime: kn
      modelFormat:
        name: onnx
      protocolVersion: v2
      storageUri: pvc://models/colours
