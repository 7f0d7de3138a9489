# Triton's only builds are for CUDA. Its interpreter and compiler need no GPU, so the solver is told that there is one.
CONDA_OVERRIDE_CUDA=12.9 conda python python=3.13 numpy 'pytorch=*=cpu_generic*' safetensors packaging triton=3.6.0
