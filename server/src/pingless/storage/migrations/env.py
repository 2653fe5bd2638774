"""Alembic's entry point. `pingless.storage.schema` supplies the connection and its transaction."""

from alembic import context

context.configure(connection=context.config.attributes["connection"], version_table="pingless_version")
context.run_migrations()
