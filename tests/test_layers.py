from importlinter.cli import lint_imports

from tests.helpers import ROOT


def test_import_contracts_hold():
    assert lint_imports(str(ROOT / ".importlinter"), no_cache=True) == 0
