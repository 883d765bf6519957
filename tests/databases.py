"""Empty databases for the tests."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from lime_cli.spec.connection import Connection


@dataclass
class Scratch:
    url: str

    @property
    def connection(self):
        return Connection.of(self.url, Path.cwd())

    @property
    def engine(self):
        import sqlalchemy

        return sqlalchemy.create_engine(self.connection.url, poolclass=sqlalchemy.NullPool)

    def execute(self, *statements):
        with self.engine.begin() as opened:
            for statement in statements:
                opened.exec_driver_sql(statement)

    def save(self, name, frame):
        frame.to_sql(name, self.engine, index=False, if_exists="replace")

    def read(self, name):
        return pd.read_sql_table(name, self.engine)

    def tables(self):
        import sqlalchemy

        return set(sqlalchemy.inspect(self.engine).get_table_names())
