"""Model requests: the `ModelCall` protocol and its bridges to Pipecat services."""
