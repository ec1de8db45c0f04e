"""Find the table in a text file or a sheet: its header, its rows, and the totals among them."""
