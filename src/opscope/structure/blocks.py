"""Finds the blocks of one group, and then theirs. Its children must have had their turn."""

from dataclasses import dataclass, replace

from opscope.structure.chains import Chain, Network
from opscope.structure.describing import describe
from opscope.structure.forks import Fork, Namer, forks_of
from opscope.structure.forms import Forms
from opscope.structure.framing import ROOMY_LEVEL, frame_sparingly, gather_stretches
from opscope.structure.groups import Child, Group
from opscope.structure.loops import holds_layers
from opscope.structure.parallel import parallel_blocks
from opscope.structure.repeats import Repeats
from opscope.structure.scans import scan_blocks
from opscope.structure.stacks import find_stacks
from opscope.structure.stages import lateral_blocks, stage_blocks, tell_stage
from opscope.structure.tree import Block, Level, Tree

_FEWEST_UNITS = 2
# An attention or a mixture of experts with more units than this may hold heads or experts.
_MOST_RECOGNISED_UNITS = 24
_DEEPEST_BLOCK = 6
# Operators with no product among them make no block, unless they are an unrolled scan.
_MOST_STEPS_OF_SCAN = 4000
_MOST_OF_A_STAGE = 0.75


@dataclass
class _Survey:
    level: Level
    network: Network
    chains: list[Chain]
    # Per chain.
    forks: list[list[Fork]]
    repeats: list[Repeats] | None = None


class Finder:
    def __init__(self, tree: Tree) -> None:
        self.tree, self.forms = tree, Forms(tree)
        self._latest: _Survey | None = None

    def refine(self, group: Group, depth: int = 0) -> None:
        label = group.label
        if label.is_atom or group.size < _FEWEST_UNITS:
            return
        if depth < _DEEPEST_BLOCK and group.kind != "fused" and len(group.children) >= _FEWEST_UNITS:
            if not label.is_recognised:
                self._find_blocks(group, depth)
            elif len(group.children) > _MOST_RECOGNISED_UNITS:
                self._wrap(group, parallel_blocks(self.tree, self.forms, self.tree.level(group)), depth)
        self._finish(group, is_stage_of_crowd=False)

    def _finish(self, group: Group, is_stage_of_crowd: bool) -> None:
        gather_stretches(self.tree, group)
        find_stacks(self.tree, self.forms, group, is_stage_of_crowd)
        describe(self.tree, self.forms, group)
        frame_sparingly(self.tree, group)

    def _find_blocks(self, group: Group, depth: int) -> None:
        tree, forms = self.tree, self.forms
        if not forms.contractions(group) and not ROOMY_LEVEL < len(group.children) <= _MOST_STEPS_OF_SCAN:
            return
        self._wrap(group, parallel_blocks(tree, forms, tree.level(group)), depth)
        self._wrap(group, self._forks(group), depth)
        if len(tree.level(group).units) < 2 * _FEWEST_UNITS:
            return
        for find in (Repeats.transformer_layers, Repeats.blocks_without_skips):
            self._wrap(group, [block for each in self._repeats(group) for block in find(each)], depth)
        is_crowded = len(tree.level(group).units) > ROOMY_LEVEL
        self._wrap(
            group, [block for each in self._repeats(group) for block in each.blocks(is_crowded)], depth
        )
        for scan in tree.wrap(group, scan_blocks(tree.level(group))):
            self._finish(scan, is_stage_of_crowd=False)
        is_crowded = len(tree.level(group).units) > ROOMY_LEVEL
        if group.kind in ("root", "scope") and not group.label.concept:
            self._find_stages(group, is_crowded)

    def _find_stages(self, group: Group, is_crowded: bool) -> None:
        survey = self._survey(self.tree.level(group))
        network, chains = survey.network, survey.chains
        stages = [
            block for chain in chains[:1] for block in stage_blocks(self.tree, self.forms, network, chain)
        ]
        laterals = lateral_blocks(self.forms, network, chains) if is_crowded else []
        for made in self.tree.wrap(group, self._unnamed(stages) + laterals):
            self._finish(made, is_crowded and made.label.concept == "stage")
            if made.label.concept == "stage":
                tell_stage(made, made.label)

    def _unnamed(self, stages: list[Block]) -> list[Block]:
        """A stage that is mostly one module already only tells that module so."""
        unnamed = []
        for stage in stages:
            main = max(stage.members, key=self.tree.size_of)
            is_most = self.tree.size_of(main) > _MOST_OF_A_STAGE * sum(map(self.tree.size_of, stage.members))
            if isinstance(main, Group) and is_most:
                main.label = replace(main.label, tags=(*main.label.tags, "stage"))
                tell_stage(main, stage.label)
            else:
                unnamed.append(stage)
        return unnamed

    def _forks(self, group: Group) -> list[Block]:
        """Those inside. One that is the whole group tells what the group is."""
        level = self.tree.level(group)
        blocks = self._fork_blocks(self._survey(level, entries=bool(level.entries)))
        if (
            (group.kind in ("scope", "block") or holds_layers(self.tree, group))
            and len(blocks) == 1
            and len(blocks[0].members) == len(level.units)
        ):
            if not group.label.concept:
                group.label = blocks[0].label
            group.bypass = blocks[0].bypass
            return self._fork_blocks(self._survey(level, without=blocks[0].join))
        return [block for block in blocks if len(block.members) < len(level.units)]

    def _fork_blocks(self, survey: _Survey) -> list[Block]:
        blocks: list[Block] = []
        for chain, forks in zip(survey.chains, survey.forks, strict=True):
            blocks += filter(None, map(Namer(self.tree, self.forms, survey.network, chain).block, forks))
        return blocks

    def _repeats(self, group: Group) -> list[Repeats]:
        survey = self._survey(self.tree.level(group))
        if survey.repeats is None:
            pairs = zip(survey.chains, survey.forks, strict=True)
            survey.repeats = [Repeats(self.tree, self.forms, survey.network, *pair) for pair in pairs]
        return survey.repeats

    def _survey(self, level: Level, *, entries: bool = False, without: Child | None = None) -> _Survey:
        """A pass that finds nothing leaves the level as it was, so the next can use the same survey."""
        is_plain = not entries and without is None
        if is_plain and self._latest is not None and self._latest.level is level:
            return self._latest
        network = Network(self.tree, self.forms, level, entries=entries, without=without)
        chains = network.chains()
        survey = _Survey(level, network, chains, [forks_of(self.forms, network, chain) for chain in chains])
        self._latest = survey if is_plain else None
        return survey

    def _wrap(self, group: Group, blocks: list[Block], depth: int) -> None:
        for made in self.tree.wrap(group, blocks):
            self.refine(made, depth + 1)
