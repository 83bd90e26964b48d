"""Tests of Pipecat's real LLM services, against loopback servers."""
