import pytest

from neuri.text import printable, public


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ('File "/home/jo doe/v/lib/python3.11/site-packages/torch/a.py",', 'File "torch/a.py",'),
        ('File "/opt/conda/lib/python3.12/copy.py", line 3', 'File "python3.12/copy.py", line 3'),
        ("/scratch/jo/cache/k.cpp:12:3: error", "k.cpp:12:3: error"),
        ('at "/src/pytorch/aten/src/ATen/Pool.cpp":9', 'at "aten/src/ATen/Pool.cpp":9'),
        ("g++ -I/data/jo/include -Wl,-rpath,/data/jo/lib", "g++ -Iinclude -Wl,-rpath,lib"),
        ("LD_PRELOAD=/data/jo/a.so:/usr/lib/b.so", "LD_PRELOAD=a.so:b.so"),
        ("f (/data/jo/ops.so+0x1f)", "f (ops.so+0x1f)"),
        (r"'no\n/data/jo/x.py' in file:///data/jo/y", r"'no\nx.py' in y"),
        ("cannot write to /home/jo.", "cannot write to ~."),
    ],
)
def test_an_absolute_path_keeps_only_what_is_the_same_everywhere(text, shown):
    assert public(text) == shown


def test_a_folder_may_have_spaces_and_brackets(tmp_path):
    folder = tmp_path / "My work (old)" / "Jo's runs"
    folder.mkdir(parents=True)
    assert public(f"{folder}/a.graph: no such file in a/b") == "a.graph: no such file in a/b"


@pytest.mark.parametrize(
    "text",
    [
        "see https://pytorch.org/docs/stable/x.html",
        "a / b // c, (a)/b/c, x[0]/2/3, 1/16 (6%)",
        "on /job:localhost/replica:0/task:0/device:CPU:0",
        "torch/_inductor/ir.py:fn, ./a/b, ../a/b, ~/a/b, </pre>",
    ],
)
def test_what_is_no_absolute_path_stays(text):
    assert public(text) == text


def test_controls_are_spelt_out_and_other_text_stays():
    assert printable("\x1b[2J\x9b\a\r\u202e\udc9b") == r"\x1b[2J\x9b\x07\r\u202e\udc9b"
    assert printable("é 漢\tx\r\n") == "é 漢\tx\n"
