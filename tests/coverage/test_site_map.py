import errno
import fcntl
import pickle
import shutil
import subprocess

import pytest

from neuri.coverage import Numbering
from neuri.coverage.site_map import cache_folder, load_map
from neuri.errors import UserError
from tests.coverage.sample import compiled, labels, needs_traps, symbols

pytestmark = needs_traps


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("NEURI_CACHE", str(tmp_path / "cache"))


def among_labels(site_map):
    span = range(symbols()["site_sign"], symbols()["labels_end"])
    return {address for address in site_map.addresses.tolist() if address in span}


def test_the_sites_are_exactly_the_marked_ones():
    assert among_labels(load_map(compiled())) == set(labels())


def test_plain_and_vendored_functions_are_left_out():
    addresses = set(load_map(compiled()).addresses.tolist())
    assert symbols()["_ZN6sample7checkedEi"] in addresses
    assert symbols()["_ZN4dnnl4impl8vendoredEi"] not in addresses
    assert symbols()["call_sign"] not in addresses


def test_a_stripped_file_is_mapped_from_its_unwinding_tables(tmp_path):
    stripped = shutil.copy(compiled(), tmp_path / "stripped.so")
    subprocess.run(["strip", stripped], check=True)
    named, nameless = load_map(compiled()), load_map(stripped)
    # Without names, a cold part looks like a function.
    cold = {symbols()["_Z4signi.cold"], symbols()["_Z4picki.cold"]}
    assert among_labels(nameless) == set(labels()) | cold
    assert set(nameless.addresses.tolist()) > set(named.addresses.tolist())
    assert nameless.identity != named.identity


def test_only_the_first_load_maps():
    first, second = [], []
    mapped = load_map(compiled(), lambda path, share: first.append(share))
    cached = load_map(compiled(), lambda path, share: second.append(share))
    assert (first[0], first[-1], second) == (0, 1, [])
    assert cached.addresses.tolist() == mapped.addresses.tolist()
    assert cached.first_bytes.tolist() == mapped.first_bytes.tolist()


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: b"",
        lambda data: data[:-5],
        lambda data: bytes(len(data)),
        lambda data: data[:20] + bytes([data[20] ^ 1]) + data[21:],
    ],
)
def test_a_damaged_cache_is_rebuilt(damage):
    sound = load_map(compiled())
    cached = cache_folder() / "sites" / sound.identity
    data = cached.read_bytes()
    cached.write_bytes(damage(data))
    assert load_map(compiled()).addresses.tolist() == sound.addresses.tolist()
    assert cached.read_bytes() == data


def test_an_unusable_cache_folder_says_how_to_choose_another(tmp_path):
    (tmp_path / "cache").write_text("a file")
    with pytest.raises(UserError, match="NEURI_CACHE"):
        load_map(compiled())


def test_a_cache_on_a_file_system_without_locks_is_used(monkeypatch):
    def refuse(*_):
        raise OSError(errno.ENOLCK, "No locks available")

    monkeypatch.setattr(fcntl, "flock", refuse)
    assert (cache_folder() / "sites" / load_map(compiled()).identity).is_file()


def test_the_identity_follows_the_build_and_not_the_path(tmp_path):
    copy = shutil.copy(compiled(), tmp_path / "copy.so")
    numbering = Numbering.of([compiled()])
    assert Numbering.of([copy]).identity == numbering.identity
    assert Numbering.of([compiled("-Wl,--build-id=none")]).identity != numbering.identity
    assert pickle.loads(pickle.dumps(numbering)).identity == numbering.identity


@pytest.mark.parametrize(("content", "reason"), [(None, "No such file"), (b"text" * 99, "ELF")])
def test_an_unmappable_file_gives_a_reason(tmp_path, content, reason):
    if content:
        (tmp_path / "lib.so").write_bytes(content)
    numbering = Numbering.of([tmp_path / "lib.so"])
    assert reason in numbering.unavailable
    assert numbering.native_sites == 0
