"""One case of two experiments, side by side: first how it was judged, then how its turns differ."""

from collections.abc import Sequence

from rich.text import Text

from turnscope_reader.experiments import wording
from turnscope_reader.experiments.comparison import CasePair
from turnscope_reader.experiments.trials import Trial
from turnscope_reader.terminal.canvas import BLANK, Block, Canvas, Line, heading, label, row, wrapped
from turnscope_reader.transcript.comparison import Side
from turnscope_reader.transcript.scores import glyph_and_style, result_of
from turnscope_viewer.rendering import content
from turnscope_viewer.rendering.comparison import figures, pair, steps, texts


def case_blocks(case: CasePair, titles: tuple[str | None, str], turns: Sequence[Side | None]) -> list[Block]:
    before, after = case.telling_trials
    trial = after or before
    blocks = [pair(_header(titles[0] or "no baseline", case.before, before), _header(titles[1], case.after, after))]
    blocks += _shared("Input", trial.input if trial else None)
    blocks += _shared("Expected", trial.expected_output if trial else None)
    blocks += texts("Output", *[each.output if each else None for each in (before, after)])
    if any(errors := [each.error if each else None for each in (before, after)]):
        blocks += texts("Error", *errors)
    if names := _score_names(before, after):
        blocks += heading("Scores")
        for name in names:
            is_different = bool(before and after) and _results(before, name) != _results(after, name)
            blocks.append(pair(_score(before, name), _score(after, name), is_different))
    left, right = turns
    if left and right:
        blocks += [*heading("Turn"), pair(figures(left.turn, None), figures(right.turn, left.turn))]
        blocks += texts("Prompt", left.turn.user_text, right.turn.user_text) if _hides_prompt(trial, right) else []
        blocks += steps(left, right)
    return blocks


def _header(title: str, trials: Sequence[Trial], shown: Trial | None) -> Block:
    which = f"  trial {shown.trial}" if shown and len(trials) > 1 else ""
    return row(Text.assemble(label(title, "heading"), (which, "muted")), wording.verdict(trials))


def _shared(title: str, text: str | None) -> list[Block]:
    return [*heading(title), *content.data(text)] if text else []


def _hides_prompt(trial: Trial | None, side: Side) -> bool:
    return trial is None or trial.input != side.turn.user_text


def _score_names(*trials: Trial | None) -> list[str]:
    """Failures first."""
    scores = [score for trial in trials if trial for score in trial.scores]
    return list(dict.fromkeys(score.name for score in sorted(scores, key=lambda score: score.passed is not False)))


def _results(trial: Trial | None, name: str) -> list[str]:
    return [result_of(score) for score in (trial.scores if trial else ()) if score.name == name]


def _score(trial: Trial | None, name: str) -> Block:
    def draw(canvas: Canvas) -> list[Line]:
        lines = []
        for score in scores:
            glyph, style = glyph_and_style(score)
            lines.append(canvas.line(label(f"{glyph} {name}", style), Text(result_of(score), style)))
            if words := score.error or score.comment:
                lines += canvas.indented("  ", wrapped(label(words, "muted")).draw)
        return lines

    scores = [score for score in trial.scores if score.name == name] if trial else []
    return Block(draw) if scores else BLANK
