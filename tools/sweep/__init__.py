"""Checks clinfer against PyTorch on many public architectures. Start it with tools/sweep/run."""
