# The server that kncli serve is compared with, with the fast event loop and HTTP parser that uvicorn recommends.
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.12
  - fastapi=0.136.3
  - httptools=0.9.0
  - onnxruntime=1.24.2=*cpu*
  - uvicorn=0.48.0
  - uvloop=0.22.1
