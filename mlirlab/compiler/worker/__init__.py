"""The worker process, and the requests that it answers: read text, apply a step, print, outline, emit object code."""
