conda lint ruff mypy
debian clang-format-14
