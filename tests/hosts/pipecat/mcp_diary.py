"""A real MCP server on standard input and output. The day chooses how the booking goes."""

from mcp.server.mcpserver import MCPServer

server = MCPServer("diary", log_level="CRITICAL")


@server.tool()
def reserve(day: str) -> dict[str, str]:
    """Reserve a day."""
    if day == "2027-01-06":
        raise RuntimeError("the write failed")
    if day == "2027-01-05":
        return {"error": "no slots"}
    return {"status": "booked", "reference": "R7"}


if __name__ == "__main__":
    server.run()
