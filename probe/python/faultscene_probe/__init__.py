"""The Python code that lives in a watched process. It gathers; all reasoning happens outside."""
