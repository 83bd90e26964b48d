"""Compares pipecat-unmute with `pipecat.flows` and a bare pipeline, on a simulated model."""
