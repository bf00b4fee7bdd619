"""A real store, with short ways to fill it and to read it."""

from tests.support.otlp import logs_request, spans_request
from tests.support.recordings import batches
from turnscope_collector.access.local import StoreReader
from turnscope_collector.decode.protobuf import decode_protobuf
from turnscope_collector.store.store import Store
from turnscope_schemas.catalog import VIEWS


class Reading:
    def __init__(self, reader):
        self.reader = reader

    def rows(self, query, *params):
        return self.reader.sql(query, params).to_pylist()

    def tuples(self, query, *params):
        return list(zip(*[column.to_pylist() for column in self.reader.sql(query, params).columns], strict=True))

    def column(self, query, *params):
        return self.reader.sql(query, params).column(0).to_pylist()

    def value(self, query, *params):
        [value] = self.column(query, *params)
        return value

    def views(self):
        """Everything that users can see, in a fixed order."""
        return {name: sorted(self.rows(f"FROM {name}"), key=repr) for name in VIEWS}


class Database(Reading):
    def __init__(self, path):
        self.path = path
        self.store = Store(path)
        super().__init__(StoreReader(self.store))

    def send(self, spans):
        return self.store.add(decode_protobuf(spans_request(spans), "traces"))

    def send_logs(self, logs):
        return self.store.add(decode_protobuf(logs_request(logs), "logs"))

    def replay(self, *recordings):
        for name in recordings:
            for batch in batches(name):
                self.store.add(batch)

    def reopen(self):
        self.close()
        self.__init__(self.path)

    def close(self):
        self.store.close()
