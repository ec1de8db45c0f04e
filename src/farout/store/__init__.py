"""What an output folder stores: the record, run folders, fits and reviews."""
