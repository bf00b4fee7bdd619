"""OpenInference's own names, for its dialect and for the export of a request."""

INVOCATION_PARAMETERS = "llm.invocation_parameters"
