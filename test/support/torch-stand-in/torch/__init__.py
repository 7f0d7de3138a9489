"""As much of PyTorch as `run` looks for in a process, for tests that cannot wait for the real one to load."""
