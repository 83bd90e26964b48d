"""The Pipecat side: frames become events, and decisions become frames."""
