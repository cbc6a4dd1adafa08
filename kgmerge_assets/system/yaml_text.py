"""Parsing YAML that people write: names stay as typed, no key is dropped, and its size is bounded."""

import re
from typing import Any

import yaml

MAX_DEPTH = 100
# Characters that aliases may add to a document. Each value counts for ten more than its text.
MAX_ALIASED = 5_000_000
_TAG = "tag:yaml.org,2002:"
_PLAIN_DECIMAL = re.compile(r"[-+]?(0|[1-9][0-9_]{0,99})?(\.[0-9]*([eE][-+][0-9]+)?)?")


class YamlLimitError(yaml.MarkedYAMLError):
    """Valid YAML that is too deep, or that its aliases make too large."""


class _BoundedLoader(yaml.SafeLoader):
    """Refuses a document that is too deep or too large once its aliases are followed. All scalars are text."""

    def __init__(self, text: str | bytes) -> None:
        super().__init__(text)
        # The keys and list positions that lead to the node being read. None stands for a key itself.
        self.path: list[object] = []
        self._size_and_depth: dict[yaml.Node, tuple[int, int]] = {}
        self._aliased = 0

    def compose_node(self, parent: yaml.Node | None, index: Any) -> Any:
        event = self.peek_event()  # type: ignore[no-untyped-call]
        self.path.append(index.value if isinstance(index, yaml.Node) else index)
        node = super().compose_node(parent, index) if len(self.path) <= MAX_DEPTH else None
        if node and not isinstance(event, yaml.AliasEvent):
            self._size_and_depth[node] = self._measured(node)
        # An alias inside its own anchor has no measure yet, and no end.
        size, depth = self._size_and_depth.get(node, (0, MAX_DEPTH))  # type: ignore[arg-type]
        self._aliased += size if isinstance(event, yaml.AliasEvent) else 0
        if len(self.path) + depth > MAX_DEPTH:
            raise YamlLimitError(problem=f"it is nested over {MAX_DEPTH} levels deep", problem_mark=event.start_mark)
        if self._aliased > MAX_ALIASED:
            problem = f"its aliases repeat over {MAX_ALIASED:,} characters"
            raise YamlLimitError(problem=problem, problem_mark=event.start_mark)
        self.path.pop()
        return node

    def _measured(self, node: yaml.Node) -> tuple[int, int]:
        if isinstance(node, yaml.ScalarNode):
            return 10 + len(node.value), 0
        children = node.value if isinstance(node, yaml.SequenceNode) else [part for pair in node.value for part in pair]
        measures = [self._size_and_depth[child] for child in children]
        return 10 + sum(size for size, _ in measures), max((depth + 1 for _, depth in measures), default=0)

    def resolve(self, kind: Any, value: Any, implicit: Any) -> str:
        tag: str = super().resolve(kind, value, implicit)
        return tag if kind is not yaml.ScalarNode or self.keeps_type(tag.removeprefix(_TAG), value) else f"{_TAG}str"

    def keeps_type(self, yaml_type: str, text: str) -> bool:
        return False


class _SettingsLoader(_BoundedLoader):
    def keeps_type(self, yaml_type: str, text: str) -> bool:
        """Whether a plain scalar is what YAML takes it for, and not a name such as `0012`, `1.10`, `NO` or `12:30`."""
        if self.path[-1] is None:
            return yaml_type == "merge"
        if self.path[-2:-1] == ["command"] and isinstance(self.path[-1], int):
            return False
        if "kwargs" in self.path[:-1]:
            # Python code cannot ask for a number or a switch, as a setting does.
            is_number = yaml_type in ("int", "float") and bool(_PLAIN_DECIMAL.fullmatch(text) or "inf" in text.lower())
            return is_number or yaml_type == "null" or (yaml_type == "bool" and text not in ("YES", "NO", "ON", "OFF"))
        if "filters" in self.path and "values" in self.path[-2:]:
            return not text
        if yaml_type in ("int", "float"):
            return bool(_PLAIN_DECIMAL.fullmatch(text)) and _reads_back(text)
        return yaml_type == "null" or text.lower() in ("true", "false")

    def compose_mapping_node(self, anchor: Any) -> yaml.MappingNode:
        """Refuses a repeated key, where YAML would silently drop the first."""
        node, seen = super().compose_mapping_node(anchor), set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode) and key.tag != f"{_TAG}merge":
                if key.value in seen:
                    raise yaml.MarkedYAMLError(problem=f"'{key.value}' is given twice", problem_mark=key.start_mark)
                seen.add(key.value)
        return node


def _reads_back(number: str) -> bool:
    """Whether a number is printed as it was typed, so that nothing is lost if it is meant as a name."""
    return "_" not in number and str(float(number) if "." in number else int(number)) == number


def parse_settings(text: bytes) -> Any:
    """A settings file's content. Raises `yaml.YAMLError`."""
    return yaml.load(text, _SettingsLoader)


def parse_as_text(text: str) -> Any:
    """A document in which every scalar is text. Raises `yaml.YAMLError`."""
    return yaml.load(text, _BoundedLoader)
