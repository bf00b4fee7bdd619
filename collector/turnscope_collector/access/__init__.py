"""How any process gets at a database that only one process can have open."""
