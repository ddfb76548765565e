# What .ci/bulk needs: the libraries that people write tables with, and a real Spark.
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.12
  - openjdk=17
  - pandas=3.0.6
  - pyarrow=25.0.0
  - pyspark=4.1.2
