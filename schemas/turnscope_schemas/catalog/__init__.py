"""The public views: their columns, in order, and what those mean.

Both databases build their views from this, and the SQL reference is generated from it. Add new columns at the end,
so that `SELECT *` keeps its order.
"""

from turnscope_schemas.catalog import conversations, evaluation, telemetry

VIEWS = conversations.VIEWS | evaluation.VIEWS | telemetry.VIEWS
