"""Indexes, registries and credentials: the only network code."""
