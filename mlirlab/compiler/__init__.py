"""Text to stages. The modules here are the kernel's side; `worker`, `ir/` and `passes/` run in the worker."""
