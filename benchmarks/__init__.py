"""amcstudy beside the alternatives: `make bench`, or `python -m benchmarks NAME...`."""
