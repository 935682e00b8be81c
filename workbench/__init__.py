"""Open a TensorFlow graph without TensorFlow, and see what a runtime makes of it and why."""
