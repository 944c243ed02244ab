"""Execution of shards in this process, in worker subprocesses, or on a Ray cluster.

One process, the *driver*, reads the input and writes the store, both in order. Workers forward
their questions for *shared* sources to their parent, so one rate limit and one budget apply to a
remote service, and one copy of a model serves all cores. A Ray worker holds the models for its own
subprocesses. Workers hold no persistent state: if one dies, its shards are sent to another.
"""
