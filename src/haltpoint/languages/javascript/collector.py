"""The collector that gathers evidence from inside a Node process. `inside/node` is its code."""

import json
import os
from pathlib import Path

from haltpoint.adapters.host import Host
from haltpoint.adapters.js_expressions import ONLY_NODE, with_imports
from haltpoint.core.errors import BadRequest
from haltpoint.core.results import Json
from haltpoint.core.target import Launch
from haltpoint.inside.boot import FOLDER as INSIDE
from haltpoint.languages.base import Collector
from haltpoint.languages.javascript.syntax import GRAMMARS
from haltpoint.languages.syntax.outline import Outline
from haltpoint.process.hooks import Hook
from haltpoint.process.spawn import Process


def _with_imported_names(config: Json) -> Json:
    """Gives each place of a trace the `spellings` that its expressions need in that place's file."""
    key = next((each for each in ("values", "call") if config.get(each)), None)
    if key is None:
        return config
    question, places = config[key], []
    asked = [question.get("when"), question.get("expect"), *question.get("expressions", ())]
    for place in question["places"]:
        codes = filter(None, [*asked, place.get("condition")])
        places.append({**place, "spellings": [[each, with_imports(each, place["file"])] for each in codes]})
    return {**config, key: {**question, "places": places}}


class NodeCollector(Collector):
    reads_source = serves_programs = False
    adapter_args = ("runtimeArgs",)

    def hook(self, host: Host, config: Json) -> Hook:
        main, start = os.path.join(INSIDE, "node", "main.cjs"), Path(config["folder"], "node.cjs")
        config = _with_imported_names(config)
        start.write_text(f"require({json.dumps(main)}).start({json.dumps(config)});\n", encoding="utf-8")
        return Hook("node", "NODE_OPTIONS", " ", f"--require {json.dumps(str(start), ensure_ascii=False)}")

    async def launch(self, host: Host, target: Launch, config: Json) -> Process:
        flags = (*target.runtime_args, *target.adapter_args.get("runtimeArgs", ()))
        argv = [str(target.runtime), *flags, *([str(target.program)] if target.program else []), *target.args]
        env = await host.hooked(target.environment(), [self.hook(host, config)])
        env |= {} if target.test else {ONLY_NODE: "1"}
        return await host.start_program(argv, target.cwd, env)

    def check_expression(self, expression: str) -> None:
        """V8 takes a condition that it cannot parse to be false, and says nothing."""
        code = Outline(GRAMMARS[0], ["(() => (", *expression.splitlines(), "));"])
        whole = code.lines(1, code.length)
        if not code.is_one_statement():
            raise BadRequest(f"`{expression[:200]}` is no JavaScript expression. Correct it.")
        if whole.assigned or whole.has("await") or whole.has("yield") or whole.has("delete"):
            raise BadRequest(
                f"`{expression[:200]}` would change the program: leave out =, ++, delete and await."
            )
