from alembic import context

from cropscout.gateway.tables import metadata

context.configure(context.config.attributes["connection"], target_metadata=metadata)
context.run_migrations()
