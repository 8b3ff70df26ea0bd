"""One call, from Python values to native code and back."""
