"""An output folder on object storage, worked on through a local mirror."""
