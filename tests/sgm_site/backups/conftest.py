import pytest

KEPT = ["django_migrations", "django_content_type", "auth_permission", "memories_embeddingmodel"]
TABLES = """
    SELECT format('%%I.%%I', schemaname, tablename) FROM pg_tables
    WHERE schemaname IN ('public', 'memory_plugin') AND tablename <> ALL(%s)
"""


@pytest.fixture
def ledger(own_keys, settings):
    return settings.SGM_LEDGER


@pytest.fixture
def back_up(superuser_sql, ledger):
    """`restore = back_up()` copies every row. `restore()` lets the ledger catch up, and then puts the rows back."""
    from sgm_site.backups.keeping import bring_up_to_date

    tables = [table for (table,) in superuser_sql.execute(TABLES, [KEPT])]

    def rows_of(table):
        with superuser_sql.cursor().copy(f"COPY {table} TO STDOUT") as copy:
            return b"".join(copy)

    def back_up():
        rows = {table: rows_of(table) for table in tables}

        def restore():
            bring_up_to_date()
            with superuser_sql.transaction():
                superuser_sql.execute("SET LOCAL session_replication_role = replica")
                for table in tables:
                    superuser_sql.execute(f"DELETE FROM {table}")
                    with superuser_sql.cursor().copy(f"COPY {table} FROM STDIN") as copy:
                        copy.write(rows[table])

        return restore

    return back_up


@pytest.fixture
def replay(ledger, capsys):
    """Gives what `sgm ledger replay` prints."""
    from sgm_site.backups.command import replay_and_tell

    def replay():
        capsys.readouterr()
        replay_and_tell(ledger)
        return capsys.readouterr().out

    return replay
