"""Which system each row of a table is compared with."""

from collections.abc import Mapping, Sequence

from mmt_plugin.errors import InputError
from mmt_plugin.settings import suggestion
from mmt_plugin.study.plan.file.grid import RANDOM
from mmt_plugin.study.report.results import System


def check_baseline(systems: Sequence[System], chosen: str | None) -> None:
    known = dict.fromkeys(
        getattr(system, key) for key in ("name", "embedding", "title") for system in systems
    )
    if chosen is not None and chosen not in (RANDOM, *known):
        raise InputError(f"--baseline {chosen}: the study has no such system. {suggestion(chosen, known)}")


def baselines_of(systems: Sequence[System], chosen: str | None) -> dict[System, System]:
    """Every system has one, unless it is a baseline itself.

    chosen: one system; or a name, for the system of that name with the same embeddings; or embeddings, for
    the system with those and the same name. By default it is random embeddings, or else the first system.
    """
    for key in ("title", "name", "embedding"):
        if baselines := [system for system in systems if getattr(system, key) == chosen]:
            same, last_resort = "embedding" if key == "name" else "name", baselines[0]
            break
    else:
        baselines = [system for system in systems if system.embedding == RANDOM and not system.is_alone]
        same, last_resort = "name", systems[0]
    partners = {getattr(baseline, same): baseline for baseline in baselines}
    found = {system: partners.get(getattr(system, same), last_resort) for system in systems}
    return {system: baseline for system, baseline in found.items() if baseline != system}


def in_words(baselines: Mapping[System, System]) -> str:
    """As in "gain is over ...": the commonest kind of baseline, and then the exceptions."""
    is_one = len(set(baselines.values())) == 1
    kinds: dict[str, list[str]] = {}
    for system, baseline in baselines.items():
        kind = baseline.title
        if not is_one and baseline.name == system.name:
            kind = f"{baseline.embedding} with the same model"
        elif not is_one and baseline.embedding == system.embedding and not baseline.is_alone:
            kind = f"{baseline.name} with the same embeddings"
        kinds.setdefault(kind, []).append(system.title)
    usual, *others = sorted(kinds, key=lambda kind: -len(kinds[kind]))
    return usual + "".join(f" (for {' and '.join(kinds[kind])}: {kind})" for kind in others)
