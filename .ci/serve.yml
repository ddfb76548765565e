# Other people's clients, with which .ci/clients.py drives a real kncli serve.
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.12
  - aiohttp=3.14.5
  - geventhttpclient=2.3.9
  - grpcio=1.80.0
  - grpcurl=1.9.3
  - numpy=2.5.4
  - onnx=1.21.0
  - openai=2.29.0
  - protobuf=6.33.5
  - python-rapidjson=1.23
  - tritonclient=2.46.0
