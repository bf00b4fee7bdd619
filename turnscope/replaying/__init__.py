"""Runs today's agent on recorded turns. Only the subpackage `pydantic_ai` needs that framework."""
