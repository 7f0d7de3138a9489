conda lint ruff mypy
