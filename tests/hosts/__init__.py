"""Tests of the hosts. This file keeps the folder below from being imported as `pipecat`."""
