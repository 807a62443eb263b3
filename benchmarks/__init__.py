"""Speed beside a peer (test_*.py, run by pytest-benchmark) and experiments on accuracy (python -m benchmarks.NAME)."""
