import pytest

import dev


@pytest.mark.parametrize("is_same_python", [True, False])
def test_venv_is_rebuilt_only_for_another_python(is_same_python, tmp_path, monkeypatch):
    directory = tmp_path / ".venv"
    monkeypatch.setattr(dev, "VENV", directory)
    monkeypatch.setattr(dev, "PYTHON", directory / dev.PYTHON.relative_to(dev.ROOT / ".venv"))
    create = dev.venv.create  # skip the slow pip installation
    monkeypatch.setattr(dev.venv, "create", lambda path, with_pip, **flags: create(path, **flags))
    dev.ensure_venv()
    (directory / "installed-package").touch()
    if not is_same_python:
        monkeypatch.setattr(dev.sys, "base_prefix", str(tmp_path / "other-python"))
    dev.ensure_venv()
    assert (directory / "installed-package").exists() == is_same_python
    assert dev.PYTHON.exists()
