"""The table of what each debugger can do is complete, and the docs print it."""

import re
from pathlib import Path

from tests.support import languages

ACTIONS = """
launch attach restart terminate disconnect sessions set_breakpoints set_function_breakpoints
set_exception_breakpoints data_breakpoint_info set_data_breakpoints add_watch remove_watch list_watches
continue step_in step_over step_out step_back reverse_continue pause goto_targets goto restart_frame threads
select_thread stack_trace scopes variables evaluate set_variable set_expression exception_info source
loaded_sources modules output read_memory disassemble completions ledger install_adapter
"""


def called_in(name, pattern):
    return set(re.findall(pattern, Path(__file__).with_name(name).read_text(encoding="utf-8")))


def test_every_forward_action_passes_on_a_real_debugger():
    succeeds = r'agent(?:\.snap|\.text)?\(\s*"(\w+)"'
    everywhere = called_in("test_every_language.py", succeeds) | called_in(
        "test_every_language.py", r"agent\.(value)\("
    )
    somewhere = {action for each in languages.LANGUAGES if each.in_registries for action in each.can.split()}
    installing = called_in("test_install.py", succeeds) & {"install_adapter"}
    passing = {"evaluate" if name == "value" else name for name in everywhere} | somewhere | installing

    assert len(set(ACTIONS.split())) == 42
    assert set(languages.OPTIONAL) == called_in("test_every_language.py", r'check\(\s*"(\w+)"')
    assert set(ACTIONS.split()) - passing == {"step_back", "reverse_continue"}


def test_languages_page_is_current():
    current = languages.PAGE.read_text(encoding="utf-8")
    assert current == languages.page(), "Run python -m tests.support.languages."
