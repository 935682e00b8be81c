root: README
subtrees:
  - caption: Guide
    entries:
      - file: docs/guide/install
      - file: docs/guide/look-into-a-model
      - file: docs/guide/make-it-smaller
      - file: docs/guide/find-a-nan
      - file: docs/guide/find-what-quantization-cost
      - file: docs/guide/check-a-conversion
      - file: docs/guide/gate-it-in-ci
  - caption: Reference
    entries:
      - file: docs/reference/api
      - file: docs/reference/commands
      - file: docs/reference/files
      - file: docs/reference/shapes
      - file: docs/reference/costs
      - file: docs/reference/folding
      - file: docs/reference/running
      - file: docs/reference/feeds
      - file: docs/reference/comparing
      - file: docs/reference/quantization
      - file: docs/reference/runtimes
      - file: docs/reference/shipping
      - file: docs/reference/explorer
      - file: docs/reference/graphs
      - file: docs/reference/functions
      - file: docs/reference/extending
  - caption: Formats
    entries:
      - file: docs/reference/tensorflow
      - file: docs/reference/onnx
      - file: docs/reference/tflite
  - caption: The project
    entries:
      - file: docs/performance
      - file: docs/architecture
      - file: CONTRIBUTING
      - file: CHANGELOG
