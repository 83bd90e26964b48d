"""Tests of what carries out the rules: waits, checks, filters, hooks and settling."""
