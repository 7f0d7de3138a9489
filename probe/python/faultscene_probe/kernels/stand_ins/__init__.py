"""What a program asks of an accelerator, answered by the CPU so that it can run in the interpreter."""
