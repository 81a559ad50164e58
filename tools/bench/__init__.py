"""Times clinfer beside its peers. Start it with tools/bench/run."""
