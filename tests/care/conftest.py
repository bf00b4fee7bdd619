import pytest
from typer.testing import CliRunner

from turnscope.cli.main import app
from turnscope_schemas.errors import TurnscopeError


@pytest.fixture
def run():
    """Runs a command in this process. Returns its exit code, and all that it said."""

    def invoke(*arguments, typed=""):
        result = CliRunner().invoke(app, list(map(str, arguments)), input=typed)
        if isinstance(result.exception, TurnscopeError):
            return 1, f"{result.output}{result.exception}"
        if not isinstance(result.exception, SystemExit | None):
            raise result.exception
        return result.exit_code, result.output

    return invoke
