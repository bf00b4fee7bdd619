"""Replays a turn on a Pydantic AI agent, whose tools and models can be intercepted."""
