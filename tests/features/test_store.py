import uuid

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from lightning_vqa.features.store import Store
from lightning_vqa.files import cached, digest

KEYS = [digest(str(number)) for number in range(12)]
ROWS = np.random.default_rng(0).standard_normal((12, 5)).astype(np.float16)
additions = st.lists(st.integers(0, 11), min_size=1)
damages = st.tuples(st.sampled_from(["keys", "sums", "rows*"]), st.floats(0, 1), st.integers(1, 40), st.booleans())


@given(st.lists(st.tuples(additions, damages), min_size=1, max_size=4))
def test_whatever_the_damage_no_wrong_row_is_found_and_adding_mends_it(history):
    name = uuid.uuid4().hex
    for added, (pattern, place, length, cut) in history:
        store = Store(name)
        store.add([KEYS[row] for row in added], ROWS[added])
        assert np.array_equal(store.rows()[store.find([KEYS[row] for row in added])], ROWS[added])
        path = next(store.folder.glob(pattern))
        content = np.fromfile(path, np.uint8)
        start = int(place * len(content))
        content[start : start + length] = 0
        # Rows that lose their checksums are trusted as the release's are, so those are only ever zeroed here.
        content[: start if cut and pattern != "sums" else None].tofile(path)
        store = Store(name)
        positions = store.find(KEYS)
        assert store.rows()[positions[positions >= 0]].tobytes() == ROWS[positions >= 0].tobytes()


def test_rows_that_the_release_appends_are_found_and_mending_repeats_no_key():
    store = Store("shared")
    store.add(KEYS[:6], ROWS[:6])
    rows_file = next(store.folder.glob("rows*"))
    rows_file.write_bytes(bytes(4) + ROWS.tobytes()[4:])
    (store.folder / "keys").write_bytes(b"".join(KEYS))
    store = Store("shared")
    assert store.find(KEYS).tolist() == [-1, *range(1, 12)]
    store.add(KEYS, ROWS)
    assert (rows_file.read_bytes(), (store.folder / "keys").read_bytes()) == (ROWS.tobytes(), b"".join(KEYS))


def test_a_cached_file_is_written_again_only_if_it_is_damaged(tmp_path):
    path, writes = tmp_path / "table", []

    def get():
        return cached(path, lambda scratch: writes.append(scratch.write_bytes(b"abcdef")), type(path).read_bytes)

    assert (get(), get(), len(writes)) == (b"abcdef", b"abcdef", 1)
    for damaged in (b"ab\0\0ef", b"abc"):
        path.write_bytes(damaged)
        assert get() == b"abcdef"
