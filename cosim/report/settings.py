"""What is needed to make the results again."""

from collections.abc import Sequence

from cosim.dotted_keys import dotted
from cosim.report.cases import Case, as_text
from cosim.report.content import Block, Listing, Number, Section, Table


def settings(cases: Sequence[Case]) -> Section:
    keyed = [
        {key: as_text(value) for key, value in dotted(case.entry["scenario"]) if value != {}}
        for case in cases
    ]
    keys = dict.fromkeys(key for each in keyed for key in each)
    differing = [key for key in keys if len({each.get(key) for each in keyed}) > 1]
    shared = "\n".join(f"{key} = {keyed[0][key]}" for key in keys if key not in differing)
    differing = [key for key in differing if key != "agent.name"]

    blocks: list[Block] = [provenance(cases)]
    if differing:
        rows = [
            [case.name, *(each.get(key) for key in differing)]
            for case, each in zip(cases, keyed, strict=True)
        ]
        blocks.append(Table("settings", "Settings that differ", ["Agent", *differing], rows))
    title = "Settings that all share" if len(cases) > 1 else "All settings"
    return Section("Settings", [*blocks, Listing(title, shared)])


def provenance(cases: Sequence[Case]) -> Table:
    return Table(
        "provenance",
        "Provenance",
        ["Agent", "Folder", "Scenario", "Seed", "Steps", "Vehicles", "cosim", "Weights (SHA-256)"],
        [
            [
                case.name,
                case.result.folder.resolve().name,
                case.entry["scenario"]["name"],
                str(case.entry["seed"]),
                Number(case.entry["steps"], digits=0),
                Number(case.entry["vehicles"], digits=0),
                case.result.summary["cosim_version"],
                ", ".join(f"{role} {sha[:12]}" for role, sha in case.entry["weights"].items())
                or None,
            ]
            for case in cases
        ],
    )
