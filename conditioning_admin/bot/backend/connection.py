"""A psycopg connection that leaves nothing behind in the bot's database.

Behind a pooler such as PgBouncer, the session that runs our transaction runs the bot's next. So we never
change the session: each transaction begins with settings that end with it.
"""

import time
from collections.abc import Iterable
from typing import Any, Self, TypeVar

import psycopg
from django.db.backends.postgresql import base
from psycopg import sql
from psycopg.abc import PQGen
from psycopg.pq import TransactionStatus

Result = TypeVar("Result")

_ALWAYS = (
    # A name given when connecting would stay on PgBouncer's connection, and label the bot's queries as ours.
    "SET LOCAL application_name = 'conditioning-admin';"
    "SET LOCAL statement_timeout = '5s';"
    # Below the default deadlock_timeout, so that we give way before the bot can be chosen as a victim.
    "SET LOCAL lock_timeout = '800ms';"
    "SET LOCAL idle_in_transaction_session_timeout = '5s';"
    "SET LOCAL work_mem = '32MB';"
    "SET LOCAL jit = off;"
    "SET LOCAL max_parallel_workers_per_gather = 0;"
)
# Longer than statement_timeout, which starts only once a pooler has passed the statement on.
SILENCE_SECONDS = 7


class NoAnswer(psycopg.OperationalError):
    """The server has said nothing for too long, as when a pooler has no connection to give us."""


def transaction_settings(time_zone: str = "", read_only: bool = False) -> str:
    statements = _ALWAYS
    if time_zone:
        statements += sql.SQL("SET LOCAL TIME ZONE {};").format(time_zone).as_string()
    if read_only:
        statements += "SET TRANSACTION READ ONLY;"
    return statements


def is_refused_login(error: Exception, user: str) -> bool:
    """Whether the user or password was refused. It goes by the message, since libpq gives no error code."""
    signs = ("authentication failed", "no password supplied", "no such user", f'role "{user}"')
    return any(sign in str(error) for sign in signs)


class GuestConnection(psycopg.Connection[Any]):
    transaction_settings = _ALWAYS

    @classmethod
    def connect(cls, conninfo: str = "", **parameters: Any) -> Self:
        """The parameter `second_login` holds a user and a password to try if the first are refused."""
        second_login = parameters.pop("second_login", None)
        parameters["cursor_factory"] = GuestCursor
        try:
            return super().connect(conninfo, **parameters)
        except psycopg.OperationalError as first_error:
            is_about_the_user = is_refused_login(first_error, parameters.get("user", ""))
            if not second_login or not (is_about_the_user or "pg_hba.conf" in str(first_error)):
                raise
            try:
                return super().connect(conninfo, **(parameters | second_login))
            except psycopg.OperationalError:
                raise first_error from None

    def wait(self, gen: PQGen[Result], *args: Any, **kwargs: Any) -> Result:
        try:
            return super().wait(_giving_up_on_silence(gen), *args, **kwargs)
        except NoAnswer:
            self.pgconn.finish()
            raise


class GuestCursor(base.Cursor):  # type: ignore[name-defined, misc]
    """Sends the settings in one message with a transaction's first statement, so they cost no round trip.

    In autocommit mode, PostgreSQL runs the statements of one message as one transaction.
    """

    connection: GuestConnection

    def execute(self, query: Any, params: Any = None, **options: Any) -> Self:
        if self.connection.pgconn.transaction_status != TransactionStatus.IDLE:
            super().execute(query, params, **options)
            return self
        if isinstance(query, sql.Composable):
            query = query.as_string(self)
        super().execute(self.connection.transaction_settings + query, params, **options)
        self.set_result(-1)
        return self

    def executemany(self, query: Any, params_seq: Iterable[Any], **options: Any) -> None:
        # psycopg's own uses a pipeline, in which a message cannot hold several statements.
        for params in params_seq:
            self.execute(query, params)


def _giving_up_on_silence(operation: PQGen[Result]) -> PQGen[Result]:
    """Runs one of psycopg's operations, and raises `NoAnswer` once the server has been silent too long.

    psycopg resumes an operation when its socket is ready, and otherwise ten times a second.
    """
    try:
        awaited = next(operation)
        last_heard = time.monotonic()
        while True:
            is_ready = yield awaited
            if is_ready:
                last_heard = time.monotonic()
            elif time.monotonic() - last_heard > SILENCE_SECONDS:
                raise NoAnswer(f"no answer for {SILENCE_SECONDS} seconds")
            awaited = operation.send(is_ready)
    except StopIteration as finished:
        result: Result = finished.value
        return result
