name: graph-workbench
channels:
  - conda-forge
dependencies:
  - python>=3.11
  - anywidget>=0.9
  - google-crc32c>=1.6
  - google-re2>=1.1
  - ipywidgets>=8.0.3
  - jupyterlab>=4
  - ml_dtypes>=0.5
  - nbformat>=5.1
  - networkx>=3.2
  - numpy>=2.0
  - pillow>=11.1
  - protobuf>=5.26
  - pygraphviz>=2.0
  - pysoundfile>=0.12
  - python-flatbuffers>=24.3
  - python-graphviz>=0.20
  - soxr-python>=0.4
  - threadpoolctl>=3.5
  - tqdm>=4.60
  - pip
  - pip:
      - onnx>=1.24  # conda-forge has an older one
      - --editable .
