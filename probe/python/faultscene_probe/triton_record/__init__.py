"""A record of the last Triton launches, which outlives an abort. src/frameworks/triton/record reads it."""
