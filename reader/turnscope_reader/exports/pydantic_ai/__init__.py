"""A conversation as a Pydantic AI message history. None of this needs that package."""
