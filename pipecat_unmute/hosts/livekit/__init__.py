"""The host for LiveKit Agents."""
