"""Adapts Python frameworks, as they are imported, so that cudaguard sees each array and the PTX of each kernel."""
