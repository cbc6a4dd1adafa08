"""A small graph with every kind of value, in columns that mix them."""

from small_graphs import edge, files_of, node


def source(resource, role="primary_knowledge_source", **more):
    return {"resource_id": f"infores:{resource}", "resource_role": role} | more


def with_long_numbers(files):
    """JSON that Python cannot write: the texts `#1e-400#` and the like become numbers."""
    return {name: text.replace('"#', "").replace('#"', "") for name, text in files.items()}


A_NODES = [
    node("A:1", tags=["x", "x"], label="one", vector=[0, 0, 1], flags=[True, True], shape={"b": 1, "a": [1.0, None]}),
    node("A:2", tags="t", label="two", gaps=[None, 2.5], odd="a\x1fb", odds=["a\x1fb", None, ""], deprecated=False),
    node("A:3", xref=["X:1", "X:1"], score=1, parts=[{"a": 1}], tiny="#1e-400#", big=float("inf")),
]
B_NODES = [
    node("A:1", tags=["x", "x"], label="uno", vector=[1], flags=[False], shape={"a": [1, None], "b": 1}),
    node("A:2", tags=["u"], label="dos", gaps=[1.0, None], deprecated=True),
    node("A:3", xref=[7], score=1.0, parts=[{"a": 2}], tiny=0.5, big=1.5),
    node("A:4", label=["four"], shape="plain", parts={"a": 3}, xref=["X:4", None]),
]
A_EDGES = [
    edge("A:1 affects A:2", attributes=[{"type": "p", "value": 0.01}], publications=["PMID:1"]),
    edge("A:1 affects A:2", attributes=[{"type": "p", "value": 0.9}], publications=["PMID:2"]),
    edge("A:1 affects A:3", has_attribute=[{"value": "#1e-400#"}], dose=1e20),
    edge("A:1 affects A:3", has_attribute=[{"value": "#3e-512#"}], dose=1e20),
    edge("A:1 causes A:2", sources=[source("p", urls=["u1"], score="#1e-400#")], pages=["12"]),
    edge("A:1 causes A:3", tissue=["liver", "brain"], effect=["up", "down"]),
    edge("A:2 causes A:3", has_supporting_studies={"S:1": {"name": "trial"}}, qualifiers=["Q:1", "Q:2"]),
]
B_EDGES = [
    edge("A:1 affects A:2", attributes=[{"value": "#1.0E-2#", "type": "p"}], publications=["PMID:3"]),
    edge("A:1 affects A:3", has_attribute=[{"value": "#1.0E-400#"}], dose=10**20),
    edge("A:1 causes A:2", sources=[source("x", "supporting_data_source"), source("p", urls=["u2"])], pages=["13"]),
    edge("A:1 causes A:3", tissue=["brain", "liver"], effect=["up", "down"]),
    edge("A:2 causes A:3", has_supporting_studies={"S:1": {"name": "trial"}}, qualifiers=["Q:2", "Q:1"]),
]
FILES = with_long_numbers(files_of(a_nodes=A_NODES, b_nodes=B_NODES, a_edges=A_EDGES, b_edges=B_EDGES)) | {
    "c_edges.tsv": (
        "subject→predicate→object→p_value→has_count→log_odds_ratio_95_ci→has_supporting_studies→sources\n"
        "A:3→biolink:affects→A:4→NA→3.0→|2.5→S:2→InterPro\n"
        "A:3→biolink:affects→A:4→NA→+3→[null, 2.50]→S:3→\n"
        "A:4→biolink:affects→A:3→1E-5→→1|1→→\n"
    )
}
