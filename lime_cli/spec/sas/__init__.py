"""Reading the PROC LIME step of a SAS program as a spec."""

from lime_cli.spec.sas.importer import Imported, import_program

__all__ = ["Imported", "import_program"]
