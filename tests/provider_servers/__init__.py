"""Loopback stand-ins for providers. Each speaks its wire format and enforces its rules."""
