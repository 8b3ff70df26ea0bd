"""Run-time checks: rules say what each op needs, and one mechanism proves it, hoists it or tests it in place."""
