"""An import as a person makes it in the console, with the test as its worker."""

import html
import re

from django.core.files.uploadedfile import SimpleUploadedFile

from memories import limits
from memories.transfer.run import Run
from tests.database import shift
from tests.sgm_site.console.visitors import text_of, words_of
from tests.sweeps import run_uploads

NOTES = [f"Note {number}" for number in range(6)]
ROWS = "\n".join(["content", *NOTES])


def send(visitor, content, name="notes.csv", **form):
    file = SimpleUploadedFile(name, content if isinstance(content, bytes) else content.encode())
    return visitor.post("import/", file=file, **form)


class Sent:
    def __init__(self, visitor, content, name="notes.csv", namespace="team:growth"):
        self.visitor = visitor
        [(self.url, _)] = send(visitor, content, name, namespace=namespace).redirect_chain

    @classmethod
    def checked(cls, *arguments, **options):
        sent = cls(*arguments, **options)
        run_uploads()
        return sent

    @property
    def words(self):
        return words_of(self.visitor.page(self.url))

    def field(self, name):
        """The form's name for the question about one of the file's fields."""
        page = html.unescape(text_of(self.visitor.page(self.url)))
        return re.search(f'for="id_(\\w+)">The field “{name}”', page)[1]

    def press(self, button, **choices):
        """Sends the form as it is shown, but for these choices."""
        shown = {field.name: field.value() or "" for field in self.visitor.page(self.url).context["form"]}
        return self.visitor.submit(self.url, **shown | choices | {button: "yes"})

    def check(self, **choices):
        self.press("check", **choices)
        run_uploads()
        return self.words

    def run(self):
        self.press("import")
        run_uploads()
        return self.words


def after_first_batch(monkeypatch, happen):
    """From now on a batch has two rows, and this happens once, between the first and the second."""
    waiting, store = [happen], Run._store_batch

    def store_and_wait(*arguments):
        store(*arguments)
        if waiting:
            waiting.pop()()

    monkeypatch.setattr(limits, "BATCH", 2)
    monkeypatch.setattr(Run, "_store_batch", store_and_wait)


def kept(superuser_sql):
    """All that is stored of uploads, as text."""
    sql = """SELECT u::text FROM memory_plugin.upload u
             UNION ALL SELECT encode(content, 'escape') FROM memory_plugin.uploaded_file"""
    return " ".join(text for (text,) in superuser_sql.execute(sql))


def let_pass(superuser_sql, time):
    superuser_sql.execute(f"UPDATE memory_plugin.upload SET {shift('due_at', '-%s::interval')}", [time])
