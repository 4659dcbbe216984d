"""A graph that is spread over several shards.

Each shard holds a `Part`: all of the circuits, and the rows whose first value it owns. Shard 0 is the *leader*. Its
`Leader` is the graph that the space sees, and has the others, which only `serve`, do the same as it does.
"""
