"""How often a short description finds its film among the first five. The queries and answers are model-labelled."""

from pathlib import Path

from figures import Blocks, trained_on_ml_1m

# A query, and the starts of the titles that answer it.
QUERIES = """time travel: Back to the Future
dinosaurs escape in a theme park: Jurassic Park
a man relives the same day: Groundhog Day
an ocean liner sinks: Titanic, Night to Remember
prison escape: Shawshank, Great Escape, Escape from Alcatraz, Papillon
mafia family: Godfather, GoodFellas
boy befriends an alien: E.T.
reality is a computer simulation: Matrix, Thirteenth Floor
cannibal helps the FBI: Silence of the Lambs
talking pig: Babe
bomb on a bus: Speed (
child sees ghosts: Sixth Sense
killer robot from the future: Terminator
archaeologist fights Nazis: Raiders, Indiana Jones
boy left at home over Christmas: Home Alone
his whole life is a TV show: Truman Show, EDtv
haunted hotel: Shining
Scottish rebellion: Braveheart, Rob Roy
moon mission goes wrong: Apollo 13
father dresses as a nanny: Mrs. Doubtfire
saving Jews in the Holocaust: Schindler
janitor is a maths genius: Good Will Hunting
asteroid will hit the earth: Armageddon, Deep Impact
genie in a lamp: Aladdin
storm chasers: Twister
heroin addicts in Edinburgh: Trainspotting
autistic brother road trip: Rain Man
lion cub becomes king: Lion King
D-Day rescue mission: Saving Private Ryan
rival of Mozart: Amadeus"""


def search(folder: Path) -> Blocks:
    answers = dict(line.split(": ") for line in QUERIES.splitlines())
    found = trained_on_ml_1m(folder).similar(plot=list(answers), n=5).groupby("query")["title"]
    hits = sum(titles.str.startswith(tuple(answers[query].split(", "))).any() for query, titles in found)
    yield (
        "search",
        f"Of {len(answers)} short model-labelled queries on ml-1m, {hits} have their film in the first five.",
    )
