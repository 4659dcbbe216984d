"""Lemmalog: a memory for LLM agents that is a deductive database."""
