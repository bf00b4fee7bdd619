import argparse

from benchmarks import (
    assistants,
    exporter,
    findings,
    growth,
    ingest,
    large_content,
    pages,
    reading,
    replay,
    report,
    rivals,
    scale,
    scores,
    small_batches,
)

USUAL = [
    "ingest",
    "small",
    "scale",
    "reading",
    "exporter",
    "large",
    "growth",
    "assistants",
    "replay",
    "scores",
    "pages",
    "findings",
]

parser = argparse.ArgumentParser("make bench ARGS=", description="With no part named, runs all but `rivals`.")
parser.add_argument("parts", nargs="*", metavar="PART", help=f"one of {', '.join(USUAL)}, rivals")
parser.add_argument("--runs", type=int, default=3, help="how many ingest runs a median is taken of")
parser.add_argument("--spans", type=int, default=1_000_000, help="how many spans `scale` and `findings` store")
parser.add_argument("--images", type=int, default=5000, help="how many turns with an image `large` stores")
parser.add_argument("--megabytes", type=int, default=1000, help="how much `assistants` imports")
arguments = parser.parse_args()
parts = arguments.parts or USUAL
if unknown := set(parts) - {*USUAL, "rivals"}:
    parser.error(f"there is no part called {unknown.pop()}")

report.heading("What", "Measured", "Target", "")
if "ingest" in parts:
    ingest.measure(arguments.runs)
if "small" in parts:
    small_batches.measure()
if "rivals" in parts:
    rivals.measure()
if "scale" in parts:
    scale.measure(arguments.spans, arguments.runs)
if "reading" in parts:
    reading.measure()
if "exporter" in parts:
    times = exporter.cost_ratio()
    report.figure("Exporter's cost per span, against the bare SDK", f"{times:.2f} ×", "1.5 ×", times <= 1.5)
if "large" in parts:
    large_content.measure(arguments.images)
if "assistants" in parts:
    assistants.measure(arguments.megabytes)
if "growth" in parts:
    growth.measure()
if "scores" in parts:
    scores.measure()
if "replay" in parts:
    replay.measure()
if "findings" in parts:
    findings.measure(arguments.spans)
if "pages" in parts:
    pages.measure()
