"""One module per command, or per family of commands.

Each has `ORDER`, its place in the help, and `add(commands)`, which adds its parser and sets `handle` to a
function from the arguments to the exit status. That function imports the library, so that `--help` is quick.
"""
