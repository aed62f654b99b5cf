"""The benchmarks. Start them with tests/bench/run."""
