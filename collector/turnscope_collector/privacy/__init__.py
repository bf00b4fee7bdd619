"""Takes private text out of a request, before anything is stored or derived from it."""
