import sys
from importlib.util import find_spec

from turnscope import _NEEDS_FULL_PACKAGE

if not find_spec("turnscope.cli"):
    sys.exit(f"The turnscope command {_NEEDS_FULL_PACKAGE}")

from turnscope.cli.main import main

main()
