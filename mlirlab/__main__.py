"""`python -m mlirlab` is the `mlirlab` command."""

from .cli import main

raise SystemExit(main())
