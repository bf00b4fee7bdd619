import re
from pathlib import Path

ROOT = Path(__file__).parents[3]
STORE = ROOT / "collector" / "turnscope_collector" / "store"
PRIVATE_NAME = re.compile(r"""(?:\b(?:FROM|JOIN|INTO|UPDATE|TABLE)\s+|["'])((?:facts|derived|meta)\.\w+)""")


def private_names(file):
    return PRIVATE_NAME.findall(file.read_text("utf-8"))


def test_only_the_store_names_duckdbs_private_tables():
    packages = [ROOT / "turnscope", *[path for path in ROOT.glob("*/turnscope_*") if path.parent.name != "schemas"]]
    files = [file for package in packages for file in package.rglob("*") if file.suffix in (".py", ".sql")]
    assert {str(file): names for file in files if STORE not in file.parents and (names := private_names(file))} == {}
    assert {file.name for file in files if "meta.outbox" in private_names(file)} == {"outbox.py", "format_1.py"}
