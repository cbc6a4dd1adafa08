"""A tiny model in Biolink's form, and a tiny infores catalog."""

MODEL = """
version: 0.1.0
slots:
  id: {required: true}
  category: {multivalued: true}
  name: {}
  subject: {range: named thing}
  predicate: {}
  object: {range: named thing}
  provided by: {multivalued: true}
  nickname: {multivalued: true}
  related to: {domain: named thing, range: named thing}
  helps: {is_a: related to, range: disease, annotations: {canonical_predicate: true}}
  helped by: {is_a: related to, inverse: helps}
classes:
  named thing: {slots: [id, category, name]}
  gene: {is_a: named thing, id_prefixes: [HGNC]}
  disease: {is_a: named thing, id_prefixes: [MONDO]}
  association: {slots: [id, subject, predicate, object]}
  gene to gene association:
    is_a: association
    slot_usage: {subject: {range: gene}, predicate: {subproperty_of: helps}, object: {range: gene}}
"""
CATALOG = """
information_resources:
  - {id: "infores:omim", status: released}
  - {id: "infores:old", status: deprecated}
"""
