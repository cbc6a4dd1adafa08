"""Seeded ontologies, written in both formats with all that the OBO grammar allows, give the graph that they hold."""

import json
import random
from itertools import chain

import pytest
from building import build

PURL = "http://purl.obolibrary.org/obo/"
PIECES = [*"ab5 !{}[]\",:=\\()\n\t'é疾", " ! ", '{a="b"}', '" []', "\\n", "EXACT"]
LETTER_ESCAPES = {"\n": "\\n", "\t": "\\t", " ": "\\W"}
SCOPES = ("exact", "related", "broad", "narrow")
# How each format may write a relation, and the predicate that it gives.
RELATIONS = [
    (["is_a:", "relationship: is_a"], ["is_a"], "subclass_of"),
    (
        ["relationship: part_of", "relationship: BFO:0000050", "relationship: OBO_REL:part_of"],
        ["part_of", f"{PURL}zz#part_of", f"{PURL}BFO_0000050"],
        "part_of",
    ),
    (["relationship: grows_from"], [f"{PURL}zz#grows_from", f"{PURL}RO_0002202"], "develops_from"),
    (["relationship: likes"], ["likes", f"{PURL}zz#likes"], "related_to"),
]
CONDITIONS = ['gci_relation="part_of", gci_filler="ZZ:0"', 'all_only="true"', 'cardinality="0"', "maxCardinality=0"]


class Writer(random.Random):
    def text(self):
        return "x" + "".join(self.choices(PIECES, k=self.randrange(8))) + self.choice('y!}"\\')

    def escaped(self, text, special):
        """The special characters are always escaped, and other punctuation now and then."""
        return "".join(
            LETTER_ESCAPES.get(char, "\\" + char)
            if char in f"\\\n{special}" or (not char.isalnum() and self.random() < 0.3)
            else char
            for char in text
        )

    def quoted(self, text):
        return '"' + self.escaped(text, '"') + '"'

    def gap(self):
        return self.choice(["", " ", "\t", "  "])

    def xref_list(self):
        items = ["PMID:1", "url:a\\,b\\]", f"X:1 {self.quoted(self.text())}"]
        return "[" + ", ".join(self.sample(items, self.randrange(4))) + "]"

    def line(self, clause, condition=None, before_comment=""):
        qualifiers = [f"{key}={self.quoted(self.text())}" for key in self.sample(["source", PURL], self.randrange(3))]
        qualifiers += self.choice([[], ['comment="gci_relation=x"']]) + ([condition] if condition else [])
        self.shuffle(qualifiers)
        block = "{" + ", ".join(qualifiers) + "}" if qualifiers else ""
        comment = self.choice(["", before_comment + "!" + self.text().replace("\n", "")])
        tag, _, value = clause.partition(": ")
        between = self.choice(["", "", "\n", "! is_a: ZZ:0\n"])
        return f"{tag}:{self.gap()}{value}{self.gap()}{block}{self.gap()}{comment}\n{between}"

    def term(self, number):
        """Its frames, its JSON node and edges, and the rows that it must give."""
        curie, iri, name, definition = f"ZZ:{number}", f"{PURL}ZZ_{number}", self.text(), self.text()
        synonyms = [(self.choice(SCOPES), self.text()) for _ in range(self.randrange(3))]
        xrefs = [f"X:{self.text()}" for _ in range(self.randrange(3))]
        lines = [
            self.line("name: " + self.escaped(name, "!{"), before_comment=" "),
            self.line(f"def: {self.quoted(definition)} {self.xref_list()}"),
            self.line(f"property_value: skos:exactMatch {self.choice(['MP:1', self.quoted('MP:1') + ' xsd:string'])}"),
        ]
        for scope, text in synonyms:
            kind = self.choice(["", " layperson"])
            lines.append(self.line(f"synonym: {self.quoted(text)} {scope.upper()}{kind} {self.xref_list()}"))
        for xref in xrefs:
            description = self.choice(["", " " + self.quoted(self.text())])
            lines.append(self.line("xref: " + self.escaped(xref, '!{" \t') + description))
        links = [{"sub": iri, "pred": "is_a", "obj": "http://www.w3.org/2002/07/owl#Thing"}]
        edges = []
        for target in self.sample(range(number), min(number, 3)):
            in_obo, in_json, predicate = self.choice(RELATIONS)
            condition = self.choice(CONDITIONS) if self.random() < 0.3 else None
            written = self.choice([f"ZZ:{target}", f"{PURL}ZZ_{target}"])
            lines.append(self.line(f"{self.choice(in_obo)} {written}", condition))
            if not condition:
                links.append({"sub": iri, "pred": self.choice(in_json), "obj": f"{PURL}ZZ_{target}"})
                edges.append((curie, f"biolink:{predicate}", f"ZZ:{target}"))
        self.shuffle(lines)
        cut = self.choice([len(lines), self.randrange(len(lines))])
        frames = ["[Term]\n" + self.line(f"id: {curie}") + "".join(part) for part in (lines[:cut], lines[cut:]) if part]
        meta = {
            "definition": {"val": definition},
            "synonyms": [{"pred": f"has{scope.title()}Synonym", "val": text} for scope, text in synonyms] + [{}],
            "xrefs": [{"val": xref} for xref in xrefs] + [{"lbl": "no value"}],
            "basicPropertyValues": [{"pred": "http://www.w3.org/2004/02/skos/core#exactMatch", "val": f"{PURL}MP_1"}],
        }
        exact = [text for scope, text in synonyms if scope == "exact"]
        lists = (sorted(set(items)) or None for items in ([text for _, text in synonyms], exact, xrefs, ["MP:1"]))
        node = {"id": iri, "lbl": name, "type": "CLASS", "meta": meta}
        return frames, node, links, (curie, name, definition, *lists), edges


@pytest.mark.parametrize(("seed", "line_end"), [(1, "\n"), (2, "\r\n"), (3, "\r")], ids=["LF", "CRLF", "CR"])
def test_both_formats_give_the_graph_that_was_written(tmp_path, seed, line_end):
    writer = Writer(seed)
    frames, nodes, links, rows, edges = zip(*map(writer.term, range(300)), strict=True)
    frames = [frame for group in frames for frame in group]
    frames += ["[Typedef]\nid: grows_from\nxref: RO:0002202\n", "[Instance]\nid: ZZ:a\nrelationship: likes ZZ:b\n"]
    writer.shuffle(frames)
    others = [
        {"id": f"{PURL}zz#grows_from", "type": "PROPERTY", "meta": {"xrefs": [{"val": "RO:0002202"}]}},
        *({"id": f"{PURL}ZZ_{name}", "lbl": name, "type": "INDIVIDUAL"} for name in "ab"),
    ]
    links = [link for group in links for link in group] + [
        {"sub": f"{PURL}ZZ_a", "pred": "likes", "obj": f"{PURL}ZZ_b"}
    ]
    files = {
        "o.obo": ("ontology: zz\n" + "".join(frames)).replace("\n", line_end).encode(),
        "o.json": json.dumps(
            {"graphs": [{"id": f"{PURL}zz.owl", "nodes": [*nodes, *others], "edges": links}]}
        ).encode(),
    }
    graphs = []
    for name, data in files.items():
        built = build(tmp_path / name, {name: data}, sources={"o": {"ontology": name}}, dangling="keep")
        columns = "id, name, description, synonym, exact_synonym, xref, same_as"
        assert built.rows(f"select {columns} from nodes order by id") == sorted(rows)
        assert built.rows("select subject, predicate, object from edges order by all") == sorted(chain(*edges))
        graphs.append(built.rows("select id, relation, primary_knowledge_source from edges order by all"))
    assert graphs[0] == graphs[1]
