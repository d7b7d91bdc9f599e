"""Speed benchmarks, and the plain baseline that they measure against."""
