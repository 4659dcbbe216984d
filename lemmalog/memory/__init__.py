"""Agent memory on top of a space: observations in time, identity, proofs, suppositions and erasure."""
