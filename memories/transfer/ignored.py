"""Files that git is told to ignore, which are often one person's own."""

from pathlib import Path

from pathspec import GitIgnoreSpec

from orgtree.errors import Invalid


class Ignored:
    """It reads the rules itself, since running git would run whatever the repository configures."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._rules: dict[Path, GitIgnoreSpec] = {}

    def within(self, folder: Path, file: Path) -> bool:
        """Whether the file is, or a folder on the way to it. The folder that was named is wanted, ignored or not."""
        top = folder if self._is_listed(self._root, folder, "/") else self._root
        between = [above for above in file.parents if folder in above.parents]
        return any(self._is_listed(top, above, "/") for above in between) or self._is_listed(top, file, "")

    def _is_listed(self, top: Path, path: Path, ending: str) -> bool:
        for above in path.parents[: len(path.relative_to(top).parts)]:  # the nearest rule decides
            verdict = self._of(above).check_file(path.relative_to(above).as_posix() + ending).include
            if verdict is not None:
                return verdict
        return False

    def _of(self, folder: Path) -> GitIgnoreSpec:
        if folder not in self._rules:
            files = [folder / ".git" / "info" / "exclude", folder / ".gitignore"]
            try:
                texts = [file.read_text("utf-8-sig", errors="replace") for file in files if file.is_file()]
                self._rules[folder] = GitIgnoreSpec.from_lines("\n".join(texts).splitlines())
            except (OSError, ValueError):
                raise Invalid(f"The .gitignore in {folder.name} cannot be read, so this may be ignored.") from None
        return self._rules[folder]
