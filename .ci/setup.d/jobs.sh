debian openmpi-bin
conda otlp opentelemetry-proto
