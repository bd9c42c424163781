from collections.abc import Iterator
from contextlib import contextmanager

from ruamel.yaml.error import MarkedYAMLError, YAMLError

from orgtree.errors import Invalid


@contextmanager
def naming_yaml_errors(first_line: int = 1) -> Iterator[None]:
    """Turns a failure to read YAML into a refusal with its line. The text begins on `first_line` of its file."""
    try:
        yield
    except MarkedYAMLError as error:
        marks = [mark for mark in (error.context_mark, error.problem_mark) if mark]
        lines = " to ".join(dict.fromkeys(str(first_line + mark.line) for mark in marks))
        cause = ", ".join(filter(None, (error.context, error.problem)))
        hint = " Indent with spaces, not tabs." if "'\\t'" in cause else ""
        raise Invalid(f"line {lines}: Not YAML: {cause[:200]}.{hint}") from None
    except (YAMLError, ValueError, TypeError, RecursionError) as error:
        cause = str(error).partition("\n")[0]
        raise Invalid(f"line {first_line} or below: Not YAML that can be read: {cause[:200]}.") from None
