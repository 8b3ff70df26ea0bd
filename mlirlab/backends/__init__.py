"""The targets that code runs on."""
