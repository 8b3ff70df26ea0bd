"""Where mlirlab refuses. Each is read when it is used, so a program can assign another value."""

SOURCE_BYTES = 128 * 2**20
NESTING = 400
PRINTED_BYTES = 16 * 2**20
PASS_SECONDS = 300.0
COMPILER_MEMORY_BYTES = 12 * 2**30
