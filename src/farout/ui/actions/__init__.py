"""What a reviewer can do: decide flags, end holds and run a table again."""
