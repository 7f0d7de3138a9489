conda cuda cuda-gdb cuda-nvdisasm cuda-cuobjdump
