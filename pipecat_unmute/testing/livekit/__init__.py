"""A simulated caller for a LiveKit `AgentSession`."""
