"""ONNX Runtime's own ops, as its CPU kernels compute them. All but one norm are in the domain `com.microsoft`."""
