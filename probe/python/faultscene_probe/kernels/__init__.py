"""Runs Triton kernels in Triton's interpreter, or beside it, and writes down what happened."""
