"""From a plan to the jobs that it needs."""
