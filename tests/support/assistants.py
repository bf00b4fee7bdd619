"""The recordings of coding assistants, and ways to give a store their telemetry and their files."""

from tests.support.recordings import ROOT
from turnscope_collector.decode.records import Batch
from turnscope_collector.importing.bundles import Bundle, store_bundle
from turnscope_collector.importing.decoding import decode_entry
from turnscope_collector.importing.sessions.cursors import Cursors
from turnscope_collector.importing.sources import find_sources
from turnscope_collector.privacy.options import NO_PRIVACY

_ROOT = ROOT / "sample_traces" / "assistants"
SESSIONS = {folder.relative_to(_ROOT).as_posix(): folder for folder in sorted(_ROOT.glob("*/*"))}


def telemetry(*names):
    files = [file for name in names for file in sorted(SESSIONS[name].glob("[0-9]*"))]
    return Batch.joined(decode_entry(file.read_bytes()) for file in files)


def files_of(*names):
    return [SESSIONS[name] / "files" for name in names]


def import_files(db, paths, privacy=NO_PRIVACY, cursors=None):
    """Reads the files from their start, unless `cursors` are given. Returns how many rows were new."""
    sources = find_sources(paths, cursors or Cursors(None))
    bodies = [entry.body for source in sources for entry in source.read(db.path)]
    assert [complaint for source in sources for complaint in source.complaints()] == []
    return store_bundle(db.store, Bundle(bodies, privacy)).new_logs
