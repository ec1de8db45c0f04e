"""The release number. It has a module of its own so that any other can import it."""

VERSION = "0.5.0"
