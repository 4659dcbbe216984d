"""A space: one memory's rules, facts, epochs and feeds. The embedded interface and the workers both run this."""
