"""Which leftover item of an unordered list became which. This shapes a diff, and never decides a verdict."""

from collections.abc import Mapping

from deepdiff import DeepDiff

Fields = Mapping[str, str]


def closest_pairs(old: Mapping[int, Fields], new: Mapping[int, Fields]) -> dict[int, int]:
    """By index, the counterpart of each old item that has kept at least half of its fields."""
    # The marks differ between the sides, so that deepdiff reports every pair that it makes.
    was = [{**fields, "mark": f"old {at}"} for at, fields in old.items()]
    now = [{**fields, "mark": f"new {at}"} for at, fields in new.items()]
    tree = DeepDiff(
        was,
        now,
        view="tree",
        ignore_order=True,
        cutoff_distance_for_pairs=1,
        cutoff_intersection_for_pairs=1,
        threshold_to_diff_deeper=0,
    )
    pairs = {}
    for level in tree.get("values_changed", ()):
        if level.path(output_format="list")[1:] == ["mark"]:
            before, after = int(level.t1.split()[1]), int(level.t2.split()[1])
            if 2 * len(old[before].items() & new[after].items()) >= len(old[before]):
                pairs[before] = after
    return pairs
