"""Read what your LLM agents said and did, as conversations, in a terminal and through SQL."""
