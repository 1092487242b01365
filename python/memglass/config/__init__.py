"""The settings of a server: one model, and the sources that fill it."""
