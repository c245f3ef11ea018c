"""Benchmarks: from a plan to jobs, through worker processes, into a run folder."""
