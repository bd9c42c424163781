import logging

import pytest

from sgm_site.monitoring.logs import ScrubbedFormatter

pytestmark = pytest.mark.pure


@pytest.mark.parametrize("logger", ["django.request", "django.security.csrf", "celery.app.trace", "uvicorn.error"])
def test_a_librarys_error_is_logged_without_what_it_quotes(logger):
    secret = "quill" + "fern"
    error = ValueError(secret)
    error.__cause__ = KeyError(secret)
    record = logging.LogRecord(logger, logging.ERROR, "", 0, "Error at %s", (secret,), (ValueError, error, None))

    line = ScrubbedFormatter().format(record)

    assert ("ValueError" in line, "KeyError" in line, secret in line) == (True, True, False)
