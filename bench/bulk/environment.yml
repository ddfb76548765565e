# What bench/bulk/run needs: pyarrow and ONNX Runtime, in one Python.
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.12
  - numpy=2.5.4
  - onnxruntime=1.24.2=*cpu*
  - pyarrow=25.0.0
