"""Directors, writers and cast from Wikidata, by IMDb id."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from scrapers.films import Answer, Film, Source
from scrapers.wikimedia import Wikimedia, batches

_IDS_A_QUERY = 100
# A name that is the same in every language has one label, tagged "mul".
_QUERY = """PREFIX wdt: <http://www.wikidata.org/prop/direct/>
PREFIX rdfs: <http://www.w3.org/2000/01/rdf-schema#>
SELECT ?imdb ?column ?person ?name WHERE {{
  VALUES ?imdb {{ {ids} }}
  VALUES (?role ?column) {{ (wdt:P57 "directors") (wdt:P58 "writers") (wdt:P161 "cast") }}
  ?film wdt:P345 ?imdb ; ?role ?person .
  ?person rdfs:label ?name .
  FILTER (LANG(?name) IN ("en", "mul"))
}}"""


class Wikidata(Source):
    name = "wikidata"
    licence = "CC0, from Wikidata"
    needs_imdb_ids = True

    def __init__(self, contact: str | None) -> None:
        self._wikimedia = Wikimedia(contact)

    def key(self, film: Film) -> str:
        return film.imdb_id

    def fetch(self, films: Sequence[Film]) -> Iterator[list[tuple[Film, Answer]]]:
        for batch in batches(films, _IDS_A_QUERY):
            people = defaultdict[str, dict[str, dict[str, str]]](dict)
            for imdb_id, column, person, name in sorted(
                self._wikimedia.select(_QUERY, batch, "imdb", "column", "person", "name")
            ):
                people[imdb_id].setdefault(column, {}).setdefault(person, name.replace("|", " "))
            yield [(film, _answer(people[film.imdb_id])) for film in batch]


def _answer(people: dict[str, dict[str, str]]) -> Answer:
    credits = {column: "|".join(sorted(names.values())) for column, names in people.items()}
    return Answer("found", credits=credits) if credits else Answer("none", note="Wikidata has no credits")
