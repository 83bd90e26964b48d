"""The rules. No Pipecat, no I/O and no clock: events go in and decisions come out."""
