"""Opens what an earlier release wrote."""
