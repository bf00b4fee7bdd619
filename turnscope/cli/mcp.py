"""`turnscope mcp`."""

from turnscope.cli import options


def mcp(
    db: options.Database = None,
    url: options.Url = None,
    clickhouse: options.ClickHouse = None,
    demo: options.Demo = False,
) -> None:
    """Let a coding assistant read conversations, over MCP on stdio."""
    from turnscope.mcp_server import mcp_server

    mcp_server(options.reader_for(db, url, clickhouse, demo)).run("stdio")
