"""REST, identity, records and the pipeline. The only owner of the database."""
