"""Where a drill's goldens and baselines are kept."""

import os

from test_agent.core.file_names import stored_or_portable
from test_agent.core.suite_files import FileOwner, SuiteFiles
from test_agent.formats.drill.drill_file import Drill
from test_agent.formats.drill.nodes import Assert, Node


def with_kept_files(drill: Drill, files: SuiteFiles) -> Drill:
    """A new file gets a name that is legal everywhere. One that two nodes get by accident is an error."""

    def placed(node: Node, each: Assert) -> Assert:
        if not each.file:
            return each
        file = stored_or_portable(files.root, each.file, os.path.splitext(each.file)[1])
        name = f"the {each.source} of the node {node.name!r} in {drill.id}"
        files.keep(files.root / file, FileOwner(name, drill.document.path, node.line, each.names_its_file))
        return each._replace(file=file)

    nodes = (node._replace(asserts=tuple(placed(node, each) for each in node.asserts)) for node in drill.nodes)
    return drill._replace(nodes=tuple(nodes))
