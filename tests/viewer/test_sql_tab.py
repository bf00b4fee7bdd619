import pytest

from tests.viewer.driver import viewing


async def write(viewer, query):
    await viewer.press("f7")
    await viewer.paste(query)


@pytest.mark.slow
async def test_a_result_opens_its_turn_is_saved_and_is_remembered(samples, tmp_path):
    query = "SELECT turn_id, '=1+1' AS formula FROM turns WHERE user_text = 'Apply it'"
    async with viewing(samples) as viewer:
        await viewer.press("4")
        assert viewer.style_of("FROM").color != viewer.style_of("agent_name").color
        await write(viewer, query)
        await viewer.press("ctrl+r", "ctrl+s", "enter")
        assert (tmp_path / "result.csv").read_text().endswith(",'=1+1\n")
        await viewer.press("escape", "enter")
        assert viewer.cursor.startswith("Turn 2 ✗")
    async with viewing(samples) as viewer:
        await viewer.press("4", "escape", "end", "enter")
        assert "1 row in" in viewer.text
        assert query in viewer.text


async def test_an_error_points_at_its_cause_and_a_query_can_be_cancelled(samples):
    async with viewing(samples) as viewer:
        await viewer.press("4")
        await write(viewer, "SELECT 1,\n  nonesuch FROM turns")
        await viewer.press("ctrl+r")
        assert "at line 2, column 3" in viewer.text
        assert viewer.app.focused.selected_text == "nonesuch"
        await write(viewer, "SELECT sum(hash(range)) FROM range(10000000000000)")
        viewer.app.simulate_key("ctrl+r")
        await viewer.sees("Running…")
        await viewer.press("escape")
        assert "Cancelled." in viewer.text


async def test_the_library_runs_a_ready_made_query_and_inserts_a_column(samples):
    async with viewing(samples) as viewer:
        await viewer.press("4")
        await viewer.click("Failed tool calls")
        assert "metrics backend timed out" in viewer.text
        await viewer.click("▸ problems")
        await viewer.click("span_id")
        assert "LIMIT 100span_id" in viewer.text


async def test_any_value_can_be_shown(samples):
    values = "'infinity'::TIMESTAMPTZ, 'nan'::DOUBLE, [1, NULL], {'a': 'b'}, '\\xFF'::BLOB, INTERVAL 1 DAY, 8.4e-05"
    async with viewing(samples) as viewer:
        await viewer.press("4")
        await write(viewer, f"SELECT * FROM (VALUES ({values})) t(a, b, c, d, e, f, g)")
        await viewer.press("ctrl+r")
        assert "[1,null]" in viewer.text
        assert "0.000084" in viewer.text
        await viewer.press("escape", "enter")
        assert '"a": "b"' in viewer.text
