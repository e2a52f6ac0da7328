"""The kernels' cache: no state of it ends a run, and it follows the sources' contents."""

import errno
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numba
import numpy as np
import pytest
from numba.core import event

from lcp_mip.core.compiling import kernel
from lcp_mip.core.kernel_cache import sources_digest, writable_folder
from lcp_mip.solvers.codes.bins import binned
from lcp_mip.solvers.codes.columns import Splits
from lcp_mip.solvers.path.fronts import best_pair, undominated
from lcp_mip.solvers.search.engines import STACK, line_of
from lcp_mip.solvers.search.kernels.groups import Groups
from lcp_mip.solvers.search.kernels.lines import prepare
from lcp_mip.solvers.search.kernels.sums import Sorted, cut_sums, every_row


def double(number):
    return 2 * number


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    return tmp_path / "lcp-mip"


def is_compiled(number):
    """Runs the kernel anew, as another process would, and says whether the cache lacked it."""
    with event.install_recorder("numba:compile") as compiling:
        assert kernel(double)(number) == 2 * number
    return bool(compiling.buffer)


def in_another_process(code, *arguments, **environment):
    command = [sys.executable, "-c", code, *map(str, arguments)]
    given = {"cwd": Path(__file__).parents[2], "env": os.environ | environment}
    return subprocess.run(command, capture_output=True, text=True, **given)


def refuse(*_, **__):
    raise OSError(errno.EROFS, "Read-only file system")


def flipped(content):
    middle = len(content) // 2
    return content[:middle] + bytes([content[middle] ^ 255]) + content[middle + 1 :]


@pytest.mark.parametrize("damage", [lambda _: b"", lambda content: content[:40], flipped])
def test_a_damaged_cache_is_compiled_again_and_mended(cache, damage):
    assert is_compiled(1)
    (path,) = cache.iterdir()
    path.write_bytes(damage(path.read_bytes()))
    assert [is_compiled(2), is_compiled(3)] == [True, False]


def test_a_file_of_other_types_is_never_loaded(cache):
    is_compiled(1)
    (of_integers,) = cache.iterdir()
    is_compiled(0.25)
    (of_floats,) = set(cache.iterdir()) - {of_integers}
    shutil.copy(of_integers, of_floats)
    assert [is_compiled(0.25), is_compiled(0.25)] == [True, False]


@pytest.mark.parametrize("step", ["os.replace", "shutil.make_archive", "tempfile.mkdtemp"])
def test_a_kernel_that_cannot_be_saved_runs(cache, monkeypatch, step):
    monkeypatch.setattr(step, refuse)
    assert [is_compiled(1), is_compiled(1)] == [True, True]
    assert not list(cache.iterdir())


def test_a_warm_cache_serves_though_it_is_read_only(cache, monkeypatch):
    is_compiled(1)
    saved, usual = list(cache.iterdir()), tempfile.TemporaryFile

    def unless_in_a_cache(dir):
        return refuse() if Path(dir).name == cache.name else usual(dir=dir)

    monkeypatch.setattr(tempfile, "TemporaryFile", unless_in_a_cache)  # the test of a folder
    assert writable_folder() is None
    assert [is_compiled(2), is_compiled(0.25)] == [False, True]
    assert list(cache.iterdir()) == saved


def test_each_processor_gets_its_own_code_from_a_shared_cache(cache):
    code = "from tests.solvers.test_compiling import is_compiled; print(is_compiled(1))"
    assert in_another_process(code, NUMBA_CPU_NAME="generic").stdout == "True\n"
    assert in_another_process(code).stdout == "True\n"
    assert in_another_process(code, NUMBA_CPU_NAME="generic").stdout == "False\n"
    assert len(list(cache.iterdir())) == 1


def test_a_process_saves_the_kernel_that_a_thread_is_compiling_before_it_exits(cache):
    code = """if True:
        import threading, time
        from numba.core import event
        from tests.solvers.test_compiling import double, kernel

        with event.install_recorder("numba:compile") as compiling:
            threading.Thread(target=kernel(double), args=[1], daemon=True).start()
            while not compiling.buffer:
                time.sleep(0.001)
    """
    assert in_another_process(code).returncode == 0
    assert [path.suffix for path in cache.iterdir()] == [".zip"]


def test_each_type_and_layout_of_an_argument_gets_its_own_code():
    def corner(tables, number):
        return tables[0][0, 1] + number

    table, compiled = np.arange(9).reshape(3, 3), kernel(corner)
    for own in (table, table.T, table[::2, ::2], table / 4, np.broadcast_to(table[0], (2, 3))):
        for number in (1, 0.5):
            assert compiled((own,), number) == corner((own,), number)


def test_the_key_follows_the_contents_of_kernels_in_any_folder(tmp_path):
    source = tmp_path / "far" / "away" / "sums.py"
    source.parent.mkdir(parents=True)
    source.write_text("from lcp_mip.core.compiling import kernel\n")
    before = sources_digest(tmp_path)
    os.utime(source, (0, 0))
    (tmp_path / "plain.py").write_text("import math\n")
    assert sources_digest(tmp_path) == before
    source.write_text(source.read_text() + "LIMIT = 2\n")
    assert sources_digest(tmp_path) != before


def test_min_max_and_int_mean_what_they_do_in_python():
    def mixed(small, count, number):
        return min(small, count), max(0, number, count), int(number), int(small) - 9

    arguments = np.uint32(7), -3, -2.5
    assert kernel(mixed)(*arguments) == (-3, 0.0, -2, -2)


def plain_answers():
    """What the kernels that use no vectors make of one small table."""
    values = np.random.default_rng(0).integers(0, 5, (3, 2500))
    codes = np.array([binned(column / 2, None).codes for column in values])
    splits, loss = Splits(2, codes, np.full(3, 5)), 1.0 * values.T
    (order, ranked), span = Sorted.of(splits)[:2], np.zeros(STACK[1])
    line = line_of(0, codes[0], order[0], 5)
    last = prepare(line, ranked[0], loss[:, 1].copy(), 600, span)
    columns, kept = loss[:40].copy(), np.zeros(40, np.int64)
    arrays = codes, order, cut_sums(splits, every_row(2500), loss), Groups.of(splits, 25).states
    pair = best_pair(columns, columns, np.array([0.0, 3.0, 8.0]), np.zeros(1, np.int64))
    answers = *arrays, line.reach, span, last, undominated(columns, kept), kept, pair
    return [np.asarray(answer).tolist() for answer in answers]


def test_kernels_without_vectors_run_as_plain_python(cache):
    code = "from tests.solvers.test_compiling import plain_answers; print(plain_answers())"
    plain = in_another_process(code, NUMBA_DISABLE_JIT="1")
    assert not cache.exists()
    assert (plain.stderr, plain.stdout) == ("", f"{plain_answers()}\n")


def test_the_search_says_that_it_cannot_run_as_plain_python(instances):
    code = "from lcp_mip.cli import main; main()"
    run = in_another_process(code, "solve", instances / "tiny.csv", NUMBA_DISABLE_JIT="1")
    assert "Unset NUMBA_DISABLE_JIT" in run.stderr and "Traceback" not in run.stderr
