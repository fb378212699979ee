"""Reading the launch.json entries for Chrome and Edge."""

from haltpoint.adapters import browsers
from haltpoint.core.errors import BadRequest
from haltpoint.core.urls import page_url
from haltpoint.vscode.draft import Draft
from haltpoint.vscode.fields import Fields
from haltpoint.vscode.words import local_path

_CHANNELS = ("*", "stable", "beta", "dev", "canary", "custom")


def chrome(fields: Fields, draft: Draft) -> None:
    fields.drop("restart", "targetSelection", "cleanUp", "browserLaunchLocation", "browserAttachLocation")
    draft.expands_env = False
    if draft.stop_on_entry:
        draft.notes.append("stopOnEntry is ignored: a page has no one entry.")
    draft.stop_on_entry = False
    draft.adapter_args["__workspaceFolder"] = str(fields.root)
    draft.adapter_args["webRoot"] = str(fields.path("webRoot") or fields.root)
    url, pattern = fields.text("url"), fields.text("urlFilter")
    if draft.attaching:
        draft.url = pattern or url
        draft.listen_at(fields.take("address", "host"), fields.take("port") or browsers.USUAL_PORT)
        return
    draft.take_program(fields, "file")
    if not (url or draft.program):
        raise BadRequest("it has no url or file. Add one.")
    draft.url = draft.program.as_uri() if draft.program else page_url(url)
    runtime = fields.text("runtimeExecutable")
    if "/" in runtime or "\\" in runtime:
        draft.runtime = str(local_path(runtime, fields.root))
    elif runtime not in _CHANNELS:
        draft.runtime = runtime or None
    elif runtime not in _CHANNELS[:2]:
        draft.notes.append(f"runtimeExecutable {runtime} is ignored. Pass that browser's path as runtime.")
    draft.args += fields.words("runtimeArgs")
    if fields.take("userDataDir") not in (None, True):
        draft.notes.append(
            "userDataDir is ignored: the profile is fresh. To keep it, pass it in adapter_args."
        )


def edge(fields: Fields, draft: Draft) -> None:
    chrome(fields, draft)
    if not (draft.attaching or draft.runtime) and (found := browsers.find("msedge")):
        draft.runtime = str(found)
