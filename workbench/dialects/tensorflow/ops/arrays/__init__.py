"""Ops that make tensors or rearrange their elements, for dense, sparse and ragged tensors."""
