"""Tests of reading, storing and speaking values."""
