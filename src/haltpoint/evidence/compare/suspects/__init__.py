"""Ranks the statements by how much they belong to the failing run."""

from haltpoint.evidence.compare.question import CompareQuestion
from haltpoint.evidence.compare.results import Ranking
from haltpoint.evidence.compare.suspects import blocks, probed
from haltpoint.evidence.compare.trials import Trials


async def find(trials: Trials, question: CompareQuestion) -> Ranking:
    collector = trials.language.collector
    if collector and collector.reads_source:
        return await probed.find(trials, question)
    if trials.language.coverage:
        return await blocks.find(trials, question)
    return Ranking(basis=f"statements are not ranked in {trials.language.name}")
