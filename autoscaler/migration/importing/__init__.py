"""Converts stock ARC's scale sets into a fleet file, for `autoscaler import`."""

from autoscaler.migration.importing.assembly import DEFAULT_GROUP, Imported, import_fleet
from autoscaler.migration.importing.documents import InputFile
from autoscaler.migration.importing.notes import Note, NoteKind
from autoscaler.migration.importing.scale_sets import STDIN

__all__ = ["DEFAULT_GROUP", "STDIN", "Imported", "InputFile", "Note", "NoteKind", "import_fleet"]
