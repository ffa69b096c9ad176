"""Measure what LLM API relays deliver. docs/interface.md says what is public."""
