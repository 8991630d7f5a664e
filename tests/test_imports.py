from graphlib import TopologicalSorter

import grimp


def test_no_module_is_part_of_an_import_cycle():
    """Late imports and those under `TYPE_CHECKING` count too. `CycleError` names a cycle."""
    graph = grimp.build_graph("tuffy_tui", cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    assert set(TopologicalSorter(imports).static_order()) == graph.modules
