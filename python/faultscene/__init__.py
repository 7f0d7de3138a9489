"""Starts the faultscene command from Python, pytest and Jupyter. All reasoning is the command's."""
