"""The page: monthly scores for each keyword."""

from collections import defaultdict

from jinja2 import Environment, PackageLoader

from polarwatch.periods import Grain
from polarwatch.storage.database import Connection
from polarwatch.storage.scores import read_scores
from polarwatch.storage.settings import stored_study

_TEMPLATES = Environment(loader=PackageLoader(__package__), autoescape=True)


def render_page(db: Connection) -> str:
    charts = defaultdict(list)
    for score in read_scores(db, Grain.MONTH):
        title = f"{score.keyword}, {score.medium}: {score.side_a} and {score.side_b}"
        charts[title].append(score._asdict())
    return _TEMPLATES.get_template("page.html").render(charts=charts, study=stored_study(db))
