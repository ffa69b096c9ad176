"""Each kind of exhibit as lines of plain text.

Lines that hold a relay's own text begin with "|", so that they cannot be mistaken for ours.
"""

from collections.abc import Iterator, Sequence

from rich.cells import cell_len

from relay_assay.judging.exhibits import Counts, Exhibit, Ledger, Pair, Part, Series, Text
from relay_assay.messages import Message, say
from relay_assay.present import exhibit_words as words
from relay_assay.present.language import Language, translate

MARKS = say("What differs is marked ⟦like this⟧.")
BAR_WIDTH = 20


def draw(exhibit: Exhibit, relay: str, language: Language) -> list[str]:
    return [translate(exhibit.title, language), *_Drawing(relay, language).body(exhibit)]


def quoted(text: str) -> list[str]:
    return [f"| {line}" for line in text.split("\n")] if text else []


class _Drawing:
    def __init__(self, relay: str, language: Language) -> None:
        self.relay = relay
        self.language = language

    def body(self, exhibit: Exhibit) -> Iterator[str]:
        match exhibit:
            case Pair():
                return self._pair(exhibit)
            case Counts():
                return self._counts(exhibit)
            case Series():
                return self._series(exhibit)
            case Ledger():
                return self._ledger(exhibit)

    def _pair(self, pair: Pair) -> Iterator[str]:
        yield from self._given(words.PROMPT, pair.prompt)
        yield from self._given(words.SETTINGS, "\n".join(pair.settings))
        if pair.expected:
            yield self._words(pair.expected)
        for line in pair.lines:
            yield self._words(line.label)
            rows = []
            for name, text in zip(self._sides(pair), (line.relay, line.other), strict=False):
                first, *rest = self._marked(text).split("\n")
                rows += [[name, first], *(["", more] for more in rest)]
            yield from _table(rows)

    def _counts(self, counts: Counts) -> Iterator[str]:
        yield from self._given(words.PROMPT, counts.prompt)
        rows = []
        for count in counts.counts:
            label = self._marked((Part(count.label, count.marked),))
            both = (count.k, count.n), (count.other_k, count.other_n)
            rows.append([label])
            rows += [
                [f"  {name}", self._words(words.share(k, n)), _bar(k / n)]
                for name, (k, n) in zip(self._sides(counts), both, strict=False)
                if k is not None and n
            ]
        yield from _table(rows, right=[1])

    def _series(self, series: Series) -> Iterator[str]:
        sides = self._sides(series)
        rows = [[self._words(series.steps), *sides]]
        for point in series.points:
            own = self._marked((Part(words.number(point.relay), point.marked),))
            rows.append([self._words(point.label), own, words.number(point.other)][: len(rows[0])])
        yield self._words(series.measure)
        yield from _table(rows, right=[1, 2])

    def _ledger(self, ledger: Ledger) -> Iterator[str]:
        rows = [["", *map(self._words, words.LEDGER_HEADS)]]
        for entry in ledger.entries:
            *cells, usd = words.ledger_cells(entry)
            indent = "  " if entry.role in ("reading", "item") else ""
            usd = self._marked((Part(usd, entry.role == "excess"),))
            rows.append([indent + self._words(entry.label), *cells, usd])
        yield from _table(rows, right=range(2, len(rows[0])))

    def _given(self, label: Message, text: str) -> list[str]:
        return [self._words(label), *quoted(text)] if text else []

    def _sides(self, exhibit: Pair | Counts | Series) -> list[str]:
        other = [self._words(words.other_side(exhibit.against))] if exhibit.against else []
        return [self.relay, *other]

    def _marked(self, text: Text) -> str:
        return "".join(
            f"⟦{self._words(part.text)}⟧" if part.marked else self._words(part.text)
            for part in text
        )

    def _words(self, text: str | Message) -> str:
        return text if isinstance(text, str) else translate(text, self.language)


def _bar(share: float) -> str:
    """Any share above zero shows."""
    return "█" * max(round(BAR_WIDTH * share), share > 0)


def _table(rows: Sequence[Sequence[str]], right: Sequence[int] = ()) -> Iterator[str]:
    """A row of one cell is a heading. Other cells are aligned, to the right in these columns."""
    columns = zip(*(row for row in rows if len(row) > 1), strict=True)
    widths = [max(map(cell_len, column)) for column in columns]
    for row in rows:
        cells = list(row)
        for index, cell in enumerate(row if len(row) > 1 else ()):
            padding = " " * (widths[index] - cell_len(cell))
            cells[index] = padding + cell if index in right else cell + padding
        yield f"| {'  '.join(cells)}".rstrip()
