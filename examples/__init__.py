"""Example agents."""

import os

# Pipecat logs from its import on, at DEBUG. Set LOGURU_LEVEL=DEBUG to see that.
os.environ.setdefault("LOGURU_LEVEL", "WARNING")
