"""The sections of a table's config, which `farout.schemas.table` puts together."""
