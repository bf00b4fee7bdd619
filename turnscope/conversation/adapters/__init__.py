"""Turn a provider's requests and responses into messages and usage. None of them imports the provider's SDK."""
