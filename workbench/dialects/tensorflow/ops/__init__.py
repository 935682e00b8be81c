"""TensorFlow's ops, in groups. An op's shape rule, kernel and traits stand together in its class."""
