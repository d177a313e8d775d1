import pytest

from neuri.errors import UserError
from neuri.libraries.model_kinds import library_of_model


@pytest.mark.parametrize(
    ("name", "text", "library"),
    [
        ("net.py", "from torch import nn", "torch"),
        ("net.py", "def model(x):\n    import tensorflow as tf", "tf"),
        ("net.py", "from tensorflow import keras", "keras"),
        ("net.py", "import torch, keras.layers", "keras"),
        ("net.keras", "", "keras"),
        ("net.h5", "", "keras"),
    ],
)
def test_a_file_names_its_library(tmp_path, name, text, library):
    (tmp_path / name).write_text(text)
    assert library_of_model(tmp_path / name) == library


def test_a_folder_must_be_a_saved_model(tmp_path):
    with pytest.raises(UserError, match="no SavedModel"):
        library_of_model(tmp_path)
    (tmp_path / "saved_model.pb").touch()
    assert library_of_model(tmp_path) == "tf"


@pytest.mark.parametrize(
    ("data", "message"), [(b"import torchvision", "--library"), (b"PK\3\4\0\xff", "not a Python")]
)
def test_other_files_are_refused_with_the_cause(tmp_path, data, message):
    (tmp_path / "net.pt").write_bytes(data)
    with pytest.raises(UserError, match=message):
        library_of_model(tmp_path / "net.pt")
