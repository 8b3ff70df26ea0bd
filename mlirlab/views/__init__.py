"""What the stepper and the graphs are made of. `viz` is the way in."""
