"""Spaces and reports, and what a report holds: inputs, queries and rows of panels, with their checks."""

from collections.abc import Iterator, Sequence
from typing import Annotated, Any, Literal, Self

from django.db import models
from pydantic import AfterValidator, BeforeValidator, Field, StringConstraints, field_validator, model_validator

from seizu.core.text import choose_among
from seizu.exposure.tables import Question, arguments_of, fault_in
from seizu.findings.tables import View, fault_in_filters, filters_of
from seizu.graph.validator import MAX_QUERY_CHARS, refusals
from seizu.resources.models import Managed
from seizu.resources.spec import Cypher, Fault, Name, Path, Spec, parameters_in

MAX_PANELS = 100
MAX_INPUT_CHARS = 1000
COLUMNS = 12
FINDINGS_SHOWN_AS = {
    "list": ("table", "count"),
    "by_severity": ("bar", "pie"),
    "by_account": ("bar", "pie"),
    "by_fix": ("table",),
    "by_day": ("time",),
    "one": ("table", "graph"),
}
SHARED = models.Q(published=True) | models.Q(space__isnull=False)


class Space(Managed):
    description = models.TextField(blank=True)
    subspaces = models.JSONField(default=dict, db_default={})
    overview = models.ForeignKey("Report", models.SET_NULL, null=True, related_name="+")


class Report(Managed):
    config = models.JSONField(default=dict)
    """A `Configuration`, without its defaults."""
    space = models.ForeignKey(Space, models.PROTECT, null=True, related_name="reports")
    subspace_id = models.CharField(max_length=150, blank=True, db_default="")
    """A key of its space's `subspaces`."""
    published = models.BooleanField(default=False)
    pinned = models.BooleanField(default=False)
    is_dashboard = models.BooleanField(default=False)

    class Meta(Managed.Meta):
        constraints = [
            models.UniqueConstraint(
                fields=["is_dashboard"], condition=models.Q(is_dashboard=True), name="one_dashboard"
            )
        ]

    def get_absolute_url(self) -> str:
        return f"/app/reports/{self.pk}"

    @property
    def is_shared(self) -> bool:
        return self.published or self.space_id is not None


Label = Annotated[str, StringConstraints(strip_whitespace=True, max_length=300), Field(coerce_numbers_to_str=True)]
QueryOrName = Annotated[str, StringConstraints(strip_whitespace=True, max_length=MAX_QUERY_CHARS)]
Width = Annotated[int, Field(ge=1, le=COLUMNS)]


def plain_value(value: Any) -> Any:
    if not isinstance(value, str | int | float):
        raise Fault("Must be text, a number, true or false.")
    if len(str(value)) > MAX_INPUT_CHARS:
        raise Fault(f"Must have at most {MAX_INPUT_CHARS:,} characters.")
    return value


class Choice(Spec):
    value: Annotated[Any, AfterValidator(plain_value)]
    label: Label = ""


def _as_choice(default: Any) -> Any:
    return default if isinstance(default, dict) else {"value": default}


class Input(Spec):
    input_id: Name
    """A query's parameter of this name gets the input's value."""
    type: Literal["text", "autocomplete"]
    label: Label = ""
    cypher: QueryOrName = ""
    """For autocomplete: returns `value`, and perhaps `label`."""
    default: Annotated[Choice, BeforeValidator(_as_choice)] | None = None
    """A value, or `{value, label}`. A number or a boolean gives its type to what the reader enters."""
    size: Width | None = None
    """Its width in columns."""

    @model_validator(mode="after")
    def _fits_its_type(self) -> Self:
        if self.type == "autocomplete" and not self.cypher:
            raise Fault("An autocomplete input needs a query that returns `value`; add it.", "cypher")
        if self.type == "text" and self.cypher:
            raise Fault("A text input has no query. Remove it, or make the type autocomplete.", "cypher")
        return self


class Param(Spec):
    name: Name
    value: Any = None
    input_id: Name | None = None
    """Instead of `value`: the input that gives it."""

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        if (self.value is None) == (self.input_id is None):
            raise Fault("Give either `value` or `input_id`.")
        return self


class ChartSettings(Spec):
    legend: Literal["row", "column"] | None = None


class GraphSettings(Spec):
    node_label: Label = ""
    """The property that labels a node."""
    node_color_by: Label = ""
    """The property that chooses a node's colour."""


class Panel(Spec):
    type: Literal["markdown", "count", "progress", "bar", "pie", "time", "table", "vertical-table", "graph"]
    caption: Label = ""
    """Its title."""
    markdown: Annotated[str, StringConstraints(max_length=50_000)] = ""
    """For the type markdown: its text."""
    cypher: QueryOrName = ""
    """A key of `queries`, or Cypher."""
    rule: Label = ""
    """Instead of cypher, for a count or a table: the id of one of Cartography's rules."""
    access: Question | None = None
    """Instead of cypher, for a count, table or graph: an access tool, with `params` as its arguments."""
    findings: View | None = None
    """Instead of cypher: a view of the team's findings, with `params` as its filters."""
    details_cypher: QueryOrName = ""
    """The rows behind the panel, shown on request."""
    params: list[Param] = Field([], max_length=50)
    """A parameter that is not listed takes the input of its name."""
    threshold: float | None = None
    """The most that a count should be, or the least percentage that progress should reach."""
    table_id: Label = ""
    """For vertical-table: the column that heads each record."""
    bar_settings: ChartSettings | None = None
    pie_settings: ChartSettings | None = None
    graph_settings: GraphSettings | None = None
    x: int | None = Field(None, ge=0, lt=COLUMNS)
    """Its first column on the row's grid of 12, from 0."""
    y: int | None = Field(None, ge=0, le=10_000)
    """It orders the panels, so they never overlap."""
    w: Width | None = None
    """Its width in columns."""
    h: int | None = Field(None, ge=1, le=100)
    """Its height on the grid."""
    auto_height: bool = False
    """Let a table or graph grow, instead of fitting it to `h`."""

    @model_validator(mode="after")
    def _has_content(self) -> Self:
        if self.findings:
            if self.cypher or self.rule or self.access:
                raise Fault("It takes the place of `cypher`, `rule` or `access`.", "findings")
            if self.type not in (types := FINDINGS_SHOWN_AS[self.findings]):
                raise Fault(f"With the findings' {self.findings}, use {' or '.join(types)}.", "type")
        elif self.access:
            if self.cypher or self.rule or self.type not in ("count", "table", "graph"):
                raise Fault("It takes the place of `cypher` or `rule`, in a count, table or graph panel.", "access")
        elif self.rule:
            if self.cypher or self.type not in ("count", "table", "vertical-table"):
                raise Fault("A rule takes the place of `cypher`, in a count, table or vertical-table panel.", "rule")
        elif self.type != "markdown":
            if not self.cypher:
                raise Fault(f"A {self.type} panel needs Cypher, or a key of `queries`; add it.", "cypher")
        elif not self.markdown.strip():
            raise Fault("A markdown panel needs its text here; add it.", "markdown")
        elif self.cypher:
            raise Fault("A markdown panel runs no query. Remove it, or choose another type.", "cypher")
        return self

    @model_validator(mode="after")
    def _fits_the_grid(self) -> Self:
        if self.x and self.w and self.x + self.w > COLUMNS:
            raise Fault(f"The grid has {COLUMNS} columns, so at x {self.x} use at most {COLUMNS - self.x}.", "w")
        return self


class Row(Spec):
    name: Label = ""
    panels: list[Panel]


class Configuration(Spec):
    inputs: list[Input] = Field([], max_length=20)
    queries: dict[Name, Cypher] = Field({}, max_length=2 * MAX_PANELS)
    """Cypher by name, for panels and inputs to share."""
    rows: list[Row] = Field([], max_length=MAX_PANELS)

    def cypher_of(self, query_or_name: str) -> str:
        return self.queries.get(query_or_name, query_or_name)

    def params_of(self, panel: Panel, query_or_name: str) -> list[Param]:
        """Say where a query's parameters come from. One that the panel leaves out is the input of its name."""
        given = {param.name: param for param in panel.params}
        names = parameters_in(self.cypher_of(query_or_name))
        return [given.get(name) or Param.model_construct(name=name, input_id=name) for name in names]

    def arguments_for(self, panel: Panel) -> list[Param]:
        """Say where a panel's arguments or filters come from. One left out is the input of its name, if any."""
        sources = {each.input_id: Param(name=each.input_id, input_id=each.input_id) for each in self.inputs}
        sources |= {param.name: param for param in panel.params}
        names = filters_of(panel.findings) if panel.findings else arguments_of(panel.access or "")[0]
        return [sources[name] for name in names if name in sources]

    def panels(self) -> Iterator[tuple[Path, Panel]]:
        for row_index, row in enumerate(self.rows):
            for index, panel in enumerate(row.panels):
                yield ("rows", row_index, "panels", index), panel

    @property
    def permissions(self) -> list[str]:
        """Name what its author must hold, since its readers see its results without."""
        in_panels = any(it.cypher or it.details_cypher or it.rule or it.access for _, it in self.panels())
        needed = ["query:execute"] if in_panels or any(each.cypher for each in self.inputs) else []
        return [*needed, "findings:read"] if any(it.findings for _, it in self.panels()) else needed

    @field_validator("queries")
    @classmethod
    def _in_one_order(cls, queries: dict[str, str]) -> dict[str, str]:
        """Sort them, since PostgreSQL does not keep the order of keys."""
        return dict(sorted(queries.items()))

    @model_validator(mode="after")
    def _holds_together(self) -> Self:
        if sum(len(row.panels) for row in self.rows) > MAX_PANELS:
            raise Fault(f"A report has at most {MAX_PANELS} panels. Split it.", "rows")
        _refuse_repeats([each.input_id for each in self.inputs], ("inputs",), "input_id")
        for index, each in enumerate(self.inputs):
            self._check_input(each, ("inputs", index))
        for path, panel in self.panels():
            self.check_panel(panel, path)
        return self

    def _check_query(self, text: str, *path: str | int) -> None:
        if text in self.queries:
            return
        if not {"RETURN", "CALL", "SHOW"} & set(text.upper().split()) and not set(text) & set("({*"):
            advice = choose_among(text, self.queries) if self.queries else "Add it there, or write the Cypher here."
            raise Fault(f"{text[:80]!r} is neither Cypher nor a key of `queries`. {advice}", *path)
        if reasons := refusals(text):
            raise Fault(" ".join(reasons), *path)

    def _check_input(self, each: Input, path: Path) -> None:
        if each.cypher:
            self._check_query(each.cypher, *path, "cypher")
            if names := parameters_in(self.cypher_of(each.cypher)):
                raise Fault(
                    f"An input's query takes no parameters. Put a value in place of ${names[0]}.", *path, "cypher"
                )

    def check_panel(self, panel: Panel, path: Path) -> None:
        input_ids = [each.input_id for each in self.inputs]
        _refuse_repeats([param.name for param in panel.params], (*path, "params"), "name")
        for index, param in enumerate(panel.params):
            if param.input_id and param.input_id not in input_ids:
                advice = choose_among(param.input_id, input_ids) if input_ids else "Add it to `inputs`."
                raise Fault(f"There is no such input. {advice}", *path, "params", index, "input_id")
        if panel.access or panel.findings:
            for_details = parameters_in(self.cypher_of(panel.details_cypher))
            params = [*self.arguments_for(panel), *(it for it in panel.params if it.name not in for_details)]
            values = {param.name: param.value for param in params if param.value not in (None, "")}
            check = fault_in_filters if panel.findings else fault_in
            if fault := check(panel.findings or panel.access or "", [param.name for param in params], values):
                raise Fault(fault, *path, "params")
        for field in ("cypher", "details_cypher"):
            if text := getattr(panel, field):
                self._check_query(text, *path, field)
                for param in self.params_of(panel, text):
                    if param.value is None and param.input_id not in input_ids:
                        entry = f"{{name: {param.name}, value: ...}}"
                        advice = f"Add {entry} here, or an input whose input_id is {param.name}."
                        raise Fault(f"The query uses ${param.name}. {advice}", *path, "params")


def _refuse_repeats(names: Sequence[str], path: Path, field: str) -> None:
    for index, name in enumerate(names):
        if name in names[:index]:
            raise Fault(f"{name!r} is given twice. Rename or remove one.", *path, index, field)
