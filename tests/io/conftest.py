import pytest

from crossgrain.io import ReadOptions, read_file


@pytest.fixture
def read(tmp_path):
    """Save text or bytes as a file, and read it."""

    def read(content, name="table.csv", column_types=None, **options):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_file(path, ReadOptions(**options), column_types)

    return read


@pytest.fixture
def column(read):
    """Read some cells as the second column of a file, and return their values."""

    def column(cells, separator=",", name="value", **options):
        lines = [f'{"abcdefg"[row % 7]}x{separator}"{cell}"' for row, cell in enumerate(cells)]
        text = "\n".join([f"key{separator}{name}", *lines])
        return read(text, header="1", **options).frame[name].to_list()

    return column
