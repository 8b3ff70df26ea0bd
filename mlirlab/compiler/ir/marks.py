"""The names by which one group of passes speaks to another. Those that a plan tests are in that plan."""

ORDERED = "mlirlab.ordered"
"""On a linalg op: its reductions must take their terms in order, as the loops that it was raised from did."""
OVERWRITES = "mlirlab.overwrites"
"""On a store in a kernel: the launch writes all of that buffer and reads none of what it held."""

RUNTIME = "mlirlab_"
"""Starts the name of each function of the runtime."""
DETAIL = "mlirlab_detail"
"""A call of this function gives the assertion after it the values of its message's `{0}`, `{1}` and `{2}`."""
FREED = "mlirlab_freed"
"""This function tells whether the buffer at an address has been freed."""
