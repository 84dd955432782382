"""Generates kernels from seeds, and holds the tuned checks, the plain checks and a model to the same findings."""
