"""Counts what a database holds, for `status`."""

from datetime import UTC, datetime, timedelta

from turnscope_collector.store import outbox
from turnscope_collector.store.maintenance import prices, retention, space
from turnscope_collector.store.maintenance.source import reading
from turnscope_collector.store.maintenance.tasks import Hint, Problem, Producer, Shipping, Status, Unread
from turnscope_collector.store.store import Store
from turnscope_collector.store.tables import Tables
from turnscope_schemas.format import format_version

_LISTED = 20

_TURNS = """
    SELECT
        count(DISTINCT conversation_id), count(*), count(*) FILTER (status = 'incomplete'),
        coalesce(sum(llm_call_count), 0), coalesce(sum(tool_call_count), 0)
    FROM turns"""
_SPANS = """
    SELECT
        count(*), count(*) FILTER (trace_key NOT IN (SELECT trace_key FROM derived.segments)),
        min(nullif(start_ns, 0)) // 1000, max(nullif(greatest(start_ns, end_ns), 0)) // 1000
    FROM facts.spans"""
_PRODUCERS = f"""
    SELECT producer, service_name, count(*) AS turns, epoch_us(max(ended_at)) FROM turns
    GROUP BY ALL ORDER BY turns DESC, producer, service_name LIMIT {_LISTED}"""
_HINTS = f"""
    SELECT hint, count(*) AS turns, list(DISTINCT service_name ORDER BY service_name)[:{_LISTED}]
    FROM (SELECT unnest(hints::VARCHAR[]) AS hint, service_name FROM turns)
    GROUP BY hint ORDER BY turns DESC, hint LIMIT {_LISTED}"""
_UNREAD = f"""
    SELECT service_name, scope_name, hint, count(*) AS traces FROM unread_traces
    GROUP BY ALL ORDER BY traces DESC, service_name, scope_name, hint LIMIT {_LISTED}"""
_PROBLEMS = f"""
    SELECT problem, count(DISTINCT trace_id) AS traces FROM problems
    GROUP BY problem ORDER BY traces DESC, problem LIMIT {_LISTED}"""


def read_status(store: Store, refused: dict[str, int]) -> Status:
    with reading(store) as tables:
        [(conversations, turns, incomplete_turns, llm_calls, tool_calls)] = tables.select(_TURNS)
        [(spans, spans_without_genai, first_us, last_us)] = tables.select(_SPANS)
        [(logs, problem_count)] = tables.select("SELECT (SELECT count(*) FROM facts.logs), count(*) FROM problems")
        return Status(
            database=str(store.path),
            format_version=format_version(tables.connection),
            size=space.measure(tables, store.path),
            conversations=conversations,
            turns=turns,
            incomplete_turns=incomplete_turns,
            llm_calls=llm_calls,
            tool_calls=tool_calls,
            spans=spans,
            spans_without_genai=spans_without_genai,
            logs=logs,
            first_at=None if first_us is None else _moment(first_us),
            last_at=None if last_us is None else _moment(last_us),
            producers=[
                Producer(name, service, count, _moment(last))
                for name, service, count, last in tables.select(_PRODUCERS)
            ],
            hints=[Hint(*row) for row in tables.select(_HINTS)],
            unread=[Unread(*row) for row in tables.select(_UNREAD)],
            unpriced=prices.unpriced_models(tables),
            problem_count=problem_count,
            problems=[Problem(*row) for row in tables.select(_PROBLEMS)],
            shipping=_shipping(tables),
            cut_turns=retention.count_cut_turns(tables),
            refused=refused,
        )


def _shipping(tables: Tables) -> Shipping | None:
    return Shipping(outbox.count_waiting(tables), outbox.last_error(tables)) if outbox.is_attached(tables) else None


def _moment(microseconds: int) -> datetime:
    return datetime.fromtimestamp(0, UTC) + timedelta(microseconds=microseconds)
