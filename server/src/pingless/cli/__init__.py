"""The `pingless` command. Each subcommand parses its flags, calls the library and prints."""

import click

version_option = click.version_option(package_name="pingless", message="pingless %(version)s")
