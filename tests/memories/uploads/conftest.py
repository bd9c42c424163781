from tests.memories.transfer.conftest import empty, run_import
from tests.sgm_site.console.conftest import admin, operator, quick_passwords

__all__ = ["admin", "empty", "operator", "quick_passwords", "run_import"]
