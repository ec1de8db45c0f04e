"""A table or a query in any database that has an ADBC driver."""

from farout.engine.snapshot import Snapshot
from farout.sources.connection import Database
from farout.sources.databases.rows import sorted_snapshot, statement
from farout.sources.request import Request
from farout.sources.storable import storable


def read(database: Database, request: Request) -> Snapshot:
    # Dialects quote names differently, so the table's name goes as the config spells it.
    query = statement(request.source, request.source.table)
    with database.adbc(read_only=True) as connection, connection.cursor() as cursor:
        cursor.execute(query)
        stream = storable(cursor.fetch_record_batch())
        fetched = Snapshot.write(stream.schema, stream, request.work.scratch)
    return sorted_snapshot(fetched, request)
