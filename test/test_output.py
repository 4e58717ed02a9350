"""Outputs appear whole or not at all, wherever the user puts them."""

import pytest

from e3dpsm_ros.errors import InputError
from e3dpsm_ros.output import atomic_output


def write_folder(target, interrupt=False):
    with atomic_output(target, is_directory=True) as made:
        made.mkdir()
        (made / "part").write_text("new")
        if interrupt:
            raise KeyboardInterrupt


def test_an_empty_folder_is_filled_in_place_even_through_a_link(tmp_path):
    (disk := tmp_path / "disk").mkdir()
    (link := tmp_path / "link").symlink_to(disk)
    inode = disk.stat().st_ino
    with pytest.raises(KeyboardInterrupt):
        write_folder(link, interrupt=True)
    assert not list(disk.iterdir())
    write_folder(link)
    assert [path.read_text() for path in disk.iterdir()] == ["new"]
    assert (link.is_symlink(), disk.stat().st_ino) == (True, inode)


@pytest.mark.parametrize(
    ("target", "cause"),
    [
        ("notes", "notes is a file; name"),
        ("notes/out", "cannot write .*out: .*notes is a file"),
        ("notes/in/out", "cannot write .*out: Not a directory"),
        (".", "not empty"),
    ],
)
def test_what_is_in_the_way_is_named_and_kept(tmp_path, target, cause):
    (tmp_path / "notes").write_text("mine")
    with pytest.raises(InputError, match=cause):
        write_folder(tmp_path / target)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_a_file_does_not_replace_a_folder(tmp_path):
    with pytest.raises(InputError, match="is a directory; name"), atomic_output(tmp_path) as made:
        made.touch()
    assert not list(tmp_path.iterdir())


def test_file_that_appears_during_the_work_is_kept(tmp_path):
    def write_late(target):
        with atomic_output(target, is_own_result=lambda _: False) as temporary_path:
            temporary_path.write_text("new")
            target.write_text("mine")

    with pytest.raises(InputError, match=r"walk\.csv exists"):
        write_late(tmp_path / "walk.csv")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_hidden_entries_neither_block_nor_are_removed(tmp_path):
    (hidden := tmp_path / "out/.out.original").mkdir(parents=True)
    write_folder(tmp_path / "out")
    assert {path.name for path in hidden.parent.iterdir()} == {hidden.name, "part"}
