"""Notes in the database which privacy options its last receiver had, so that leaving one out gets a warning.

A pattern may be the secret itself. So only one byte of its checksum is stored, which is enough to notice a change.
"""

import os
import zlib

from turnscope_collector.privacy.options import Privacy
from turnscope_collector.store.store import Store
from turnscope_collector.store.tables import Tables
from turnscope_schemas.format import read_setting, write_setting

_SETTING = "privacy_options"
_REDACT = "--redact="


def missing_options_warning(store: Store, privacy: Privacy) -> str | None:
    last = store.run(lambda tables: read_setting(tables.connection, _SETTING)) or ""
    missing = last.split()
    for option in _summary(privacy):
        if option in missing:
            missing.remove(option)
    names = [option for option in missing if not option.startswith(_REDACT)]
    if patterns := len(missing) - len(names):
        names.append("a --redact pattern" if patterns == 1 else f"{patterns} --redact patterns")
    if not names:
        return None
    return (
        f"This database's receiver last ran with {' and '.join(names)}. "
        f"New data is stored without {'it' if len(missing) == 1 else 'them'}."
    )


def remember(store: Store, privacy: Privacy) -> None:
    summary = " ".join(_summary(privacy))

    def write(tables: Tables) -> None:
        if (read_setting(tables.connection, _SETTING) or "") != summary:
            with tables.transaction():
                write_setting(tables.connection, _SETTING, summary)

    store.run(write)


def _summary(privacy: Privacy) -> list[str]:
    flags = {"--no-content": privacy.no_content, "--redact-secrets": privacy.redact_secrets}
    checksums = sorted(zlib.crc32(os.fsencode(pattern)) % 256 for pattern in set(privacy.redact))
    return [flag for flag, is_set in flags.items() if is_set] + [f"{_REDACT}{each}" for each in checksums]
