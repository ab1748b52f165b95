"""A Machine from the live host, a saved probe, pasted text or a GPU's name."""
