"""Reading, walking, building and printing IR. All of this runs in the worker."""
