"""The import's forms. Which choices there are depends on what the dry run found."""

import hashlib
from dataclasses import asdict
from typing import Any

from django import forms

from memories.transfer.readers.entries import spelling
from memories.transfer.readers.plain import FIELDS, METADATA_KEY
from memories.uploads.actions import TOO_LARGE
from memories.uploads.choices import Choices
from memories.uploads.models import FILE_BYTES, NAME_CHARACTERS
from memories.uploads.report import Report
from orgtree.api import fields as api
from sgm_site.console.forms import Checked, Form, Suggesting, selector

ENCODINGS = {
    "utf-8-sig": "UTF-8",
    "utf-16": "UTF-16 (Excel's “Unicode text”)",
    "cp1252": "Western European (Windows-1252)",
    "mac-roman": "Western European (Mac Roman)",
    "cp1250": "Central European (Windows-1250)",
    "cp1251": "Cyrillic (Windows-1251)",
    "cp1253": "Greek (Windows-1253)",
    "cp1254": "Turkish (Windows-1254)",
    "cp1255": "Hebrew (Windows-1255)",
    "cp1256": "Arabic (Windows-1256)",
    "cp932": "Japanese (Shift JIS)",
    "cp949": "Korean (EUC-KR)",
    "gb18030": "Simplified Chinese (GB 18030)",
    "cp950": "Traditional Chinese (Big5)",
    "utf-16-le": "UTF-16, little-endian, with no byte-order mark",
    "utf-16-be": "UTF-16, big-endian, with no byte-order mark",
    "utf-32": "UTF-32",
}
UNDECIDED = {"": "Leave those rows out"}
QUESTIONS = {
    "date_order": (
        "Dates that could be read in two ways",
        UNDECIDED
        | {
            "dmy": "Day first, as in 31/01/2026",
            "mdy": "Month first, as in 01/31/2026",
            "ymd": "Year first, as in 26/01/31",
        },
    ),
    "null_words": (
        "Cells such as NULL, N/A or -",
        UNDECIDED | {"blank": "Read them as empty", "text": "Read them as text"},
    ),
    "allow_blank_user": (
        "Rows with no user",
        UNDECIDED | {"yes": "Share them with all who can read their namespace"},
    ),
    "sync": (
        "It differs from an earlier import of this name and source",
        {
            "": "Leave those memories. If this is another file, give it another source above",
            "yes": "Update them: replace the edited sections, and retract the removed ones",
        },
    ),
}
YES_OR_NO = ("allow_blank_user", "sync")
LEFT_OUT = "-"


def _namespace(help_text: str) -> Checked:
    return Checked(api.Address(), required=False, widget=Suggesting, help_text=help_text)


class UploadForm(Form):
    file = forms.FileField(
        max_length=NAME_CHARACTERS,
        widget=forms.FileInput({"data-most-bytes": FILE_BYTES, "data-too-large": TOO_LARGE}),
        help_text=f"Up to {FILE_BYTES // 10**6} MB. For a larger file or a folder, use ./sgm import on the server.",
    )
    namespace = _namespace("Where rows that name none go. Leave it empty for an SGM export.")


class ChoicesForm(Form):
    """Asks about what is in doubt, and keeps asking about what has been settled, so that it can be changed."""

    namespace = _namespace("Where rows that name none go. An SGM export takes none.")

    def ask(self, chosen: Choices, report: Report, is_markdown: bool) -> None:
        self.initial = {**self.initial, **asdict(chosen)}
        self.initial |= {option: "yes" if self.initial[option] else "" for option in YES_OR_NO}
        if "encoding" in report.doubts or chosen.encoding != Choices.encoding:
            self.fields["encoding"] = forms.ChoiceField(choices=ENCODINGS, help_text=report.doubts.get("encoding", ""))
        if is_markdown:
            self._ask_about_markdown()
        for option, (label, answers) in QUESTIONS.items():
            if option in report.doubts or self.initial[option]:
                case = report.doubts.get(option, "")
                self.fields[option] = forms.ChoiceField(
                    label=label, choices=answers, required=False, widget=forms.RadioSelect, help_text=case
                )
        self._names = {_field_for(name): name for name in [*report.names, *chosen.renamed]}
        for field, name in self._names.items():
            self.fields[field] = forms.ChoiceField(label=f"The field “{name}”", choices=_meanings(name), required=False)
            self.initial[field] = (chosen.renamed[name] or LEFT_OUT) if name in chosen.renamed else ""

    def _ask_about_markdown(self) -> None:
        self.fields["namespace"].help_text = "Where the sections go."
        self.fields["source"] = Checked(
            api.Selector(100), help_text="The repository or folder that it is from. It tells files of one name apart."
        )
        self.fields["user"] = selector(required=False, help_text="Whose memories they are. Empty means nobody's.")
        self.fields["project"] = selector(required=False)

    def clean_source(self) -> str:
        if "/" in self.cleaned_data["source"]:
            raise forms.ValidationError("May not hold a slash.")
        return self.cleaned_data["source"]

    def choices_in(self, values: dict[str, Any]) -> Choices:
        meanings = {name: values[field] for field, name in self._names.items() if values[field]}
        chosen = {name: value for name, value in values.items() if name not in self._names}
        chosen |= {option: bool(values.get(option)) for option in YES_OR_NO}
        renamed = {name: "" if meaning == LEFT_OUT else meaning for name, meaning in meanings.items()}
        return Choices(renamed=renamed, **chosen)


def _field_for(name: str) -> str:
    """Not by position, which another tab's dry run could change."""
    return f"field_{hashlib.sha256(spelling(name).encode()).hexdigest()[:12]}"


def _meanings(name: str) -> dict[str, str]:
    others = {"": "Choose…", LEFT_OUT: "Leave it out", METADATA_KEY + name: "Keep it in the metadata"}
    return others | {field: f"Read it as {field}" for field in FIELDS}
