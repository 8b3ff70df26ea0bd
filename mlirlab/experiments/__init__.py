"""Running a function in order to learn about it: how fast it is, and which pass changed what."""
