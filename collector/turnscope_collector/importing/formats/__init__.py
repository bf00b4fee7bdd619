"""The kinds of JSON document that `import` reads, one module each."""
