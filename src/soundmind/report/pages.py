"""Fills the templates."""

from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from soundmind.data.dataset import Dataset
from soundmind.phrases import counted, encodable
from soundmind.report import (
    adapting,
    averages,
    bars,
    charts,
    comparing,
    conditions,
    heatmaps,
    relevance,
    targets,
    wording,
)
from soundmind.report.excerpts import Excerpts
from soundmind.report.methods import comparison_methods, run_methods


def render_report(results: dict[str, Any], dataset: Dataset, folder: Path | None = None) -> str:
    """The page of one run. `dataset` is the study's, in which the mistakes' items are numbered.

    Links to recordings lead from `folder`, where the page is to lie: by default the working one.
    """
    excerpts = Excerpts(results, dataset, folder or Path())
    return render("run.html", results, excerpts=excerpts, methods=run_methods(results))


def render_comparison(results: dict[str, Any], *, linked: bool) -> str:
    """`linked` says whether the models' own reports lie in their folders beside this one."""
    methods = comparison_methods(results)
    return render("comparison.html", results, methods=methods, linked=linked)


def render(template: str, results: dict[str, Any], **more: Any) -> str:
    """The template sees the results both whole and key by key."""
    page = _environment().get_template(template).render(results, results=results, **more)
    return encodable(page)


@cache
def _environment() -> Environment:
    jinja = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    style = files(__package__).joinpath("templates/style.css").read_text(encoding="utf-8")
    jinja.globals.update(
        averages=averages,
        adapting=adapting,
        bars=bars,
        charts=charts,
        comparing=comparing,
        conditions=conditions,
        relevance=relevance,
        heatmaps=heatmaps,
        targets=targets,
        wording=wording,
    )
    jinja.globals["style"] = Markup(style)
    jinja.filters.update(percent=wording.percent, counted=counted)
    return jinja
