"""The documentation is current, and its example runs."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from haltpoint.tools.definition import Call, Tool
from haltpoint.tools.toolsets import TOOLSETS
from scripts import chart, reference

CHECKOUT = Path(__file__).parent.parent
PAGES = [CHECKOUT / "README.md", *sorted((CHECKOUT / "docs").glob("*.md"))]


def test_reference_is_current():
    assert reference.PAGE.read_text(encoding="utf-8") == reference.render(), "Run scripts/reference.py."


def test_chart_is_current():
    assert chart.CHART.read_text(encoding="utf-8") == chart.render(), "Run scripts/chart.py."


def test_reference_shows_a_tool_with_one_action_without_the_action_parameter(monkeypatch):
    tool = Tool("peek", "Look at a <file>.", glossary={"path": "a|b"})

    @tool.action(path="a.txt")
    async def peek(call: Call, path: str, lines: int = 3):
        pass

    monkeypatch.setitem(TOOLSETS, "extra", [tool])

    section = reference.render().partition("## `peek`")[2]

    assert "Look at a &lt;file>." in section
    assert "| `path` | string | required | a\\|b |" in section
    assert "| `lines` | integer | `3` |" in section
    assert '{"path": "a.txt"}' in section
    assert "action" not in section


def test_example_client_finds_the_bug(tmp_path):
    client = [sys.executable, CHECKOUT / "examples" / "mcp_client.py"]

    done = subprocess.run(client, cwd=tmp_path, capture_output=True, encoding="utf-8", timeout=100)

    assert done.returncode == 0, done.stdout + done.stderr
    assert "rate=15.0" in done.stdout
    assert "Found the bug" in done.stdout


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files(page):
    targets = re.findall(r"\]\((?!\w+:)([^)#\s]+)[^)]*\)", page.read_text(encoding="utf-8"))

    assert [target for target in targets if not (page.parent / target).exists()] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_headings(page):
    def anchors(name):
        text = (page.parent / (name or page.name)).read_text(encoding="utf-8")
        return {
            re.sub(r"[^\w -]", "", each).lower().replace(" ", "-")
            for each in re.findall(r"(?m)^#+ (.*)", text)
        }

    links = re.findall(r"\]\(([\w/.-]+\.md|)#([\w-]+)\)", page.read_text(encoding="utf-8"))

    assert [(name, anchor) for name, anchor in links if anchor not in anchors(name)] == []


def test_readme_lists_every_page():
    readme = PAGES[0].read_text(encoding="utf-8")

    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in readme] == []
