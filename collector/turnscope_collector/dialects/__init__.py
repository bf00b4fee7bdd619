"""Each producer's way of spelling agent runs, LLM calls and tool calls. One module knows one producer."""
