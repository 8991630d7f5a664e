"""Servers, terminals and models for the tests, the benchmarks and the screenshots."""
