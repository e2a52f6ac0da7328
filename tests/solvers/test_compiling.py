"""The kernels' cache: no state of it ends a run, and it follows the sources' contents."""

import errno
import os
import tempfile

import numba
import numpy as np
import pytest
from numba.core.caching import IndexDataCacheFile
from numba.core.codegen import JITCPUCodegen

from lcp_mip.solvers.compiling import kernel
from lcp_mip.solvers.kernel_cache import sources_digest


@pytest.fixture
def fresh_kernel(tmp_path, monkeypatch):
    """Makes the same kernel anew, as another process would, with its cache in `tmp_path`."""
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))

    def make():
        def double(number):
            return 2 * number

        return kernel(double)

    return make


def flipped(content):
    middle = len(content) // 2
    return content[:middle] + bytes([content[middle] ^ 255]) + content[middle + 1 :]


@pytest.mark.parametrize("pattern", ["*.nbi", "*.nbc"])
@pytest.mark.parametrize("damage", [lambda _: b"", lambda content: content[:40], flipped])
def test_a_damaged_cache_is_compiled_again_and_mended(fresh_kernel, tmp_path, pattern, damage):
    fresh_kernel()(1)
    (path,) = tmp_path.rglob(pattern)
    path.write_bytes(damage(path.read_bytes()))
    assert fresh_kernel()(2) == 4
    mended = fresh_kernel()
    assert mended(3) == 6
    assert mended.stats.cache_hits


def test_a_kernel_that_cannot_be_saved_runs(fresh_kernel, tmp_path, monkeypatch):
    def refuse(*_):
        raise OSError(errno.EFBIG, "File too large")

    fresh_kernel()(1)
    next(tmp_path.rglob("*.nbi")).unlink()
    monkeypatch.setattr(IndexDataCacheFile, "_save_data", refuse)
    assert fresh_kernel()(0.25) == 0.5
    assert fresh_kernel()(0.25) == 0.5  # the index now names the file of the integer kernel


def test_a_warm_cache_serves_though_it_is_read_only(fresh_kernel, monkeypatch):
    def refuse(*_, **__):
        raise OSError(errno.EROFS, "Read-only file system")

    fresh_kernel()(1)
    monkeypatch.setattr(tempfile, "TemporaryFile", refuse)  # Numba's test of a folder
    monkeypatch.setattr(IndexDataCacheFile, "_open_for_write", refuse)
    warm = fresh_kernel()
    assert (warm(2), warm(0.25)) == (4, 0.5)
    assert (len(warm.stats.cache_hits), len(warm.stats.cache_misses)) == (1, 1)


def test_another_processors_code_is_never_loaded(fresh_kernel, tmp_path, monkeypatch):
    fresh_kernel()(1)
    (index,) = tmp_path.rglob("*.nbi")
    ours = index.read_bytes()
    index.unlink()  # as if the other had begun to save before we did
    with monkeypatch.context() as other:
        other.setattr(JITCPUCodegen, "magic_tuple", lambda _: ("another", "processor", ""))
        fresh_kernel()(1)
    index.write_bytes(ours)
    again = fresh_kernel()
    assert again(2) == 4
    assert not again.stats.cache_hits


def test_the_key_follows_the_contents_of_kernels_in_any_folder(tmp_path):
    source = tmp_path / "far" / "away" / "sums.py"
    source.parent.mkdir(parents=True)
    source.write_text("from lcp_mip.solvers.compiling import kernel\n")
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
