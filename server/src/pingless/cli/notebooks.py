"""`pingless notebooks`."""

from dataclasses import replace
from pathlib import Path

import click

from pingless.analysis import jupyter
from pingless.cli.options import option
from pingless.cli.study_options import Origin, study_options


@click.command()
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path), default="pingless-notebooks")
@option("--port", type=click.IntRange(0, 65535), default=8888, help="Where to listen on 127.0.0.1, if it is free.")
@option("--no-browser", is_flag=True, help="Only print the address.")
@study_options
def notebooks(origin: Origin, folder: Path, port: int, no_browser: bool) -> None:
    """Open the analysis notebooks on a study, in JupyterLab.

    They are copied to FOLDER (by default ./pingless-notebooks), where they are yours to change: a file that is
    there already is kept.
    """
    jupyter.check_installed()
    # Holding the study open keeps a private database up between kernels. Spark's cores are left to those.
    with replace(origin, spark="").open():
        jupyter.run(folder, origin.variables(), port, no_browser=no_browser)
