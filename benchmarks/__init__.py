"""Speed, as ratios to peers in one run. Each module prints a table; `make bench` runs them all."""
