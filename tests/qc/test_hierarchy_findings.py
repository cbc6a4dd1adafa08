from small_graphs import edge, files_of, node


def test_cycles_are_listed_by_a_path_through_each(report):
    steps = ["a b", "b c", "c a", "c d", "d c", "x y", "y x", "x a", "z z"]
    edges = [edge("T:{} subclass_of T:{}".format(*each.split())) for each in steps]
    found = report(files_of(a_edges=edges), closure=True, dangling="placeholders")
    assert found.rows["cycles"] == [("T:a -> T:b -> T:c -> T:a", 4), ("T:x -> T:y -> T:x", 2)]
    assert (found.figures["cycles"], found.figures["closure_rows"]) == (2, 4 * 4 + 2 * 6 + 1)
    assert "T:x -&gt; T:y" in found.page


def test_core_nodes_are_measured_against_the_largest_component(report):
    pairs = ["C:1 G:1", "G:1 G:2", "G:2 D:1", "C:2 G:3"]
    files = files_of(
        a_nodes=[node(each) for each in ("G:1", "G:2", "G:3", "C:1")],
        a_edges=[edge(each.replace(" ", " related_to ")) for each in pairs],
        drugs_nodes=[node(each) for each in ("C:1", "C:2", "C:3")],
        diseases_nodes=[node("D:1")],
    )
    found = report(files, core=["drugs", "diseases"])
    assert found.rows["core_connectivity"] == [
        ("(all)", 4, 2, 0.5, 2 / 4 + 1 / 4 * 2 / 4 + 1 / 4 * 1 / 4),
        ("drugs", 3, 1, 0.333333, 0.583333),
        ("diseases", 1, 1, 1.0, 1.0),
    ]
    assert "0.6875" in found.page
    assert "core_connectivity" not in report(files).rows
