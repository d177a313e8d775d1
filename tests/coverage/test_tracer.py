import gc
import importlib
import pickle
import shutil
import sys
import textwrap
import threading
import traceback
from pathlib import Path
from types import ModuleType

import coverage
import pytest
from coverage.python import PythonFileReporter

from neuri.coverage import Collector, SiteSet
from neuri.coverage.export import count_arcs, write_coverage_file
from neuri.coverage.site_map import cache_folder
from neuri.coverage.tracer import Tracer

NATIVE_SITES = 1000
BRANCHY = Path(__file__).with_name("branchy.py")


def fresh_import(folder):
    sys.modules.pop("watched", None)
    sys.path.insert(0, str(folder))
    importlib.invalidate_caches()
    try:
        return importlib.import_module("watched")
    finally:
        sys.path.pop(0)
        sys.modules.pop("watched", None)


class Traced:
    def __init__(self, folder, source=BRANCHY):
        self.package = folder / "watched"
        self.package.mkdir(parents=True)
        self.file = shutil.copy(source, self.package / "__init__.py")
        self.seen = SiteSet.create(folder / "set", NATIVE_SITES)
        self.collector = Collector(self.seen)
        self.tracer = Tracer([self.package], self.collector)
        try:
            self.module = fresh_import(folder)
        finally:
            self.tracer.close()

    def sites_of(self, code):
        with self.tracer.recording():
            eval(code, vars(self.module))
        return self.collector.take().tolist()


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("NEURI_CACHE", str(tmp_path / "cache"))


@pytest.fixture
def traced(tmp_path):
    return Traced(tmp_path / "one")


def arcs_in(seen):
    return set((seen.sites() - seen.native_sites).tolist())


def test_arcs_report_once_rearm_and_count_apart_from_native_sites(traced):
    negative = traced.sites_of("sign(-1)")
    assert len(negative) == 2 and traced.sites_of("sign(-2)") == []
    assert len(traced.sites_of("sign(0)")) == 2
    traced.collector.reopen(negative)
    assert traced.sites_of("sign(-1)") == negative
    traced.seen.claim(negative)
    assert (traced.seen.native_count, traced.seen.python_count) == (0, 2)
    assert count_arcs(traced.package, arcs_in(traced.seen))[0] == 2


def test_only_what_runs_while_recording_counts_on_any_thread(traced):
    traced.module.sign(1)
    with pytest.raises(KeyError), traced.tracer.recording():
        with traced.tracer.recording():
            pass
        thread = threading.Thread(target=traced.module.sign, args=[-1])
        thread.start()
        thread.join()
        raise KeyError
    traced.module.sign(0)
    assert len(traced.collector.take()) == 2
    assert traced.sites_of("0") == []


def test_numbers_follow_the_source_and_not_its_path_or_the_cache(traced, tmp_path):
    sites = traced.sites_of("shape([1])")
    copy = Traced(tmp_path / "two")
    assert copy.sites_of("shape([1])") == sites
    assert copy.module.sign.__code__.co_filename == str(copy.file)
    (cached,) = cache_folder().glob("arcs/*/*")
    cached.write_bytes(cached.read_bytes()[:-9])
    assert Traced(tmp_path / "three").sites_of("shape([1])") == sites
    (tmp_path / "edited.py").write_text(BRANCHY.read_text() + "# edited\n")
    edited = Traced(tmp_path / "four", tmp_path / "edited.py")
    assert set(edited.sites_of("shape([1])")).isdisjoint(sites)


def test_instrumented_code_looks_like_the_original(traced):
    assert traced.module.sign.__doc__ == "Its docstring must survive."
    assert traced.module.no_else.__doc__ is None
    with pytest.raises(TypeError) as raised:
        traced.module.sign("text")
    assert traceback.extract_tb(raised.tb)[-1].line == "if x < 0:"
    assert frozenset() in pickle.loads(pickle.dumps(traced.module.sign.__code__.co_consts))
    assert not (traced.package / "__pycache__").exists()


def test_modules_imported_too_early_are_listed(traced):
    tracer = Tracer([Path(pickle.__file__).with_name("json")], traced.collector)
    tracer.close()
    assert "json.decoder" in tracer.missed and "pickle" not in tracer.missed


def test_a_tracer_starts_while_finalizers_import(tmp_path, monkeypatch):
    def import_one(phase, info):
        name = f"late_{len(sys.modules)}"
        monkeypatch.setitem(sys.modules, name, ModuleType(name))

    collector = Collector(SiteSet.create(tmp_path / "set", NATIVE_SITES))
    # Only a new tuple starts a collection, so these take all that Python keeps for reuse.
    pairs = [(each, each) for each in range(5000)]
    thresholds = gc.get_threshold()
    gc.callbacks.append(import_one)
    gc.set_threshold(50)
    try:
        tracer = Tracer([Path(importlib.__file__).parent], collector)
    finally:
        gc.set_threshold(*thresholds)
        gc.callbacks.remove(import_one)
        del pairs
    tracer.close()
    assert "importlib.machinery" in tracer.missed


def as_reported(file, data):
    """The arcs in the data, as coverage.py's reports count them."""
    reporter = PythonFileReporter(str(file), coverage.Coverage(data_file=None, config_file=False))
    return reporter.arcs() & reporter.translate_arcs(data.arcs(str(file)))


WRAPPING = """wrap('A well-known  text, with\\tsome extraordinarily long words. ' * 3, 12),
shorten('Hello  world, again!', 12), dedent('  a\\n    b\\n\\n c'), indent('a\\n\\nb', '> '),
fill('One. Two three four five six', 9, max_lines=2, fix_sentence_endings=True)"""


@pytest.mark.parametrize(
    ("source", "code"),
    [
        (BRANCHY, "sign(-1), no_else(0), search([], 1), countdown(0), guarded(0), shape(0)"),
        (
            BRANCHY,
            "sign(0), no_else(1), search([None, 1], 1), countdown(5), guarded(1), shape([1])",
        ),
        (BRANCHY, "sign(1), search([2], 1), shape([0]), list(evens(3)), collect(2), Box.empty()"),
        (textwrap.__file__, f"({WRAPPING})"),
    ],
    ids=["first", "second", "third", "textwrap"],
)
def test_results_and_arcs_agree_with_coverage_py(tmp_path, source, code):
    traced = Traced(tmp_path, source)
    with traced.tracer.recording():
        results = eval(code, vars(traced.module))
    traced.seen.claim(traced.collector.take())
    write_coverage_file(tmp_path / ".coverage", [traced.package], arcs_in(traced.seen))
    ours = coverage.CoverageData(tmp_path / ".coverage")
    ours.read()

    plain = fresh_import(tmp_path)
    oracle = coverage.Coverage(None, branch=True, include=[str(traced.file)], config_file=False)
    with oracle.collect():
        expected = eval(code, vars(plain))
    assert results == expected
    assert as_reported(traced.file, ours) == as_reported(traced.file, oracle.get_data()) != set()
