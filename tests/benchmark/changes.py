"""Small changes to a graph's files, after each of which a rebuild is timed."""

from contextlib import contextmanager


def _by_size(folder, pattern):
    return sorted(folder.glob(pattern), key=lambda path: path.stat().st_size)


# Each gives the file that loses a row.
CHANGES = {
    "one small source changed": lambda folder, random: _by_size(folder, "sources/*_edges.*")[0],
    "one row of the largest source deleted": lambda folder, random: _by_size(folder, "sources/*_edges.*")[-1],
    # The smallest node file only repeats others' nodes.
    "one node row deleted": lambda folder, random: random.choice(_by_size(folder, "sources/*_nodes.*")[1:]),
    "one mapping row deleted": lambda folder, random: random.choice(_by_size(folder, "mappings/*")),
}


@contextmanager
def changing(folder, random):
    """Gives a function that makes one of the `CHANGES`. All are undone after the block."""
    originals = {}

    def change(name):
        path = CHANGES[name](folder, random)
        originals.setdefault(path, text := path.read_bytes())
        lines = text.splitlines(keepends=True)
        # Early rows are the best connected, so the square makes hubs likelier than they are.
        del lines[1 + int(random.random() ** 2 * (len(lines) - 1))]
        path.write_bytes(b"".join(lines))

    try:
        yield change
    finally:
        for path, text in originals.items():
            path.write_bytes(text)
