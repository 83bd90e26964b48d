"""A benchmark's table is written into its place in the docs."""

import pytest

from benchmarks import report


def test_writing_a_table_replaces_only_what_is_between_its_markers(tmp_path):
    page = tmp_path / "page.md"
    layout = "Before.\n<!-- begin cpu -->\n\n{}\n\n<!-- end cpu -->\nAfter.\n"
    page.write_text(layout.format("old"))
    report.publish("cpu", "new", write=True, page=page)
    assert page.read_text() == layout.format("new")
    with pytest.raises(SystemExit, match="begin memory"):
        report.publish("memory", "new", write=True, page=page)
