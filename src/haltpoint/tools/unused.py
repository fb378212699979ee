"""Finds the arguments that a target has no use for. The call goes on, and its reply names them."""

from haltpoint.core.target import Launch
from haltpoint.plan import Plan
from haltpoint.tools.definition import Call
from haltpoint.tools.targets import TargetParameters


def without_start(call: Call, what: TargetParameters, subject: str) -> None:
    """`subject` is a process or a dump, which this call does not start."""
    call.unused(
        f"on {subject}, which this call does not start",
        url=what.url,
        script=what.script,
        args=what.args,
        env=what.env,
        stdin=what.stdin,
        runtime=what.runtime,
        runner=what.runner,
        inputs=what.inputs,
    )


def by_plan(call: Call, what: TargetParameters, plan: Plan) -> None:
    if not isinstance(plan.target, Launch):
        call.unused("on an entry that attaches", args=what.args, env=what.env, stdin=what.stdin)


def by_collector(call: Call, what: TargetParameters, plan: Plan) -> None:
    collector = plan.language.collector
    taken = collector.adapter_args if collector and not plan.follows_command else ()
    others = {f"adapter_args.{name}": True for name in what.adapter_args or () if name not in taken}
    call.unused("here, as no debugger is used", path_map=what.path_map, **others)
