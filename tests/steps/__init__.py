"""Tests of the rules of a call."""
