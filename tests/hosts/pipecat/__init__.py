"""Tests of the Pipecat host."""
