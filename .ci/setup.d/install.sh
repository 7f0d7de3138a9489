conda jupyter python=3.12 pip pytest pytest-xdist ipykernel jupyter_client
conda zig zig
