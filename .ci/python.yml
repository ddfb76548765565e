# The libraries that the repository's Python scripts import, and the linters for Python and the shell.
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.12
  - ml_dtypes=0.5.4
  - numpy=2.5.4
  - onnx=1.21.0
  - onnx-ir=0.1.12
  - onnxruntime=1.24.2=*cpu*
  - onnxscript=0.5.6
  - pytorch-cpu=2.10.0
  - safetensors=0.8.0
  - timm=1.0.27
  - tokenizers=0.23.3
  - torchvision=0.25.0=cpu*
  - transformers=5.17.0
  - mypy=1.20.0
  - ruff=0.16.9
  - shellcheck=0.11.0
