"""Decides the kind of a failure, and gathers the evidence for that kind."""

from haltpoint.evidence.compare import suspects
from haltpoint.evidence.compare.question import CompareQuestion
from haltpoint.evidence.compare.results import Comparison, Ranking
from haltpoint.evidence.compare.trials import Trials
from haltpoint.evidence.questions import Inquiry
from haltpoint.session.placing import Sources


async def compare(inquiry: Inquiry, question: CompareQuestion) -> Comparison:
    async with Trials(inquiry) as trials:
        first = await trials.run()
        if test := next(iter(first.failed_tests), None):
            await trials.choose(test, first)
        ranking = await suspects.find(trials, question) if first.exit_code else Ranking()
    for each in ranking.suspects:
        each.file = Sources(inquiry.plan).show_path(each.file)
    return Comparison(
        verdict="always fails: in the one run made" if first.exit_code else "passes",
        test=test,
        message=next((each.message for each in first.failures.values()), None),
        runs=trials.count,
        total_runs=trials.count,
        basis=ranking.basis,
        suspects=list(ranking.suspects),
        exit_code=first.exit_code,
        output="",
        notes=ranking.notes,
    )
