import json

import pytest
import typer

from neuri.cli.app import app


@pytest.fixture
def neuri(capfd):
    """Runs a command in this process, and gives its JSON."""

    def run(command, *arguments):
        words = [command, "--json", *map(str, arguments)]
        typer.main.get_command(app).main(words, standalone_mode=False)
        return json.loads(capfd.readouterr().out)

    return run
