"""The spec's top level, and the options of LIME itself."""

from __future__ import annotations

from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from lime_cli.spec import limits
from lime_cli.spec.analyses import Decision, PartialDependence, Reasons, WhatIf
from lime_cli.spec.base import Name, Section, Some
from lime_cli.spec.formulas import parse
from lime_cli.spec.gates import Gates
from lime_cli.spec.images import ImageOptions
from lime_cli.spec.model import ModelSource
from lime_cli.spec.outputs import Output
from lime_cli.spec.sources import QuerySource, Source

Width = Annotated[float, Field(ge=1e-6, le=1e6)]
Bound = float | Literal["reference"]
Arithmetic = Annotated[Name, AfterValidator(lambda text: parse(text).text)]
Comparison = Annotated[Name, AfterValidator(lambda text: parse(text, is_comparison=True).text)]


class InputGroup(Section):
    """Inputs that are treated alike: one INPUT statement."""

    shorthand = "variables"

    variables: Some[Name] = Field(min_length=1)
    """The columns."""
    level: Literal["interval", "nominal", "ordinal", "text", "image"] | None = None
    """How the values vary. By default numbers are interval and the rest nominal."""
    levels: Some[Name] = Field(default_factory=list)
    """The levels of an ordinal input, in their order. Numbers need no list."""
    special: dict[float, Name] | Some[float] | None = None
    """Codes that are not amounts, with optional labels. By default they are found; `[]` is none."""
    min: Bound | None = None
    """The lowest value to generate. Under `auto`, the default is `reference`."""
    max: Bound | None = None
    """The highest value to generate, likewise."""
    integer: bool = False
    """Generate whole numbers only. Under `auto`, the default if the reference has no others."""
    one_hot: Name | None = None
    """The name of the one nominal input that these dummy columns store."""
    image: ImageOptions = ImageOptions()
    """How an image is divided and hidden."""


class Diagnostics(Section):
    """Checks on how far to trust an explanation."""

    kernel_sweep: Some[Width] = Field(default_factory=list, max_length=limits.SWEEP_WIDTHS)
    """Kernel widths at which to repeat each explanation."""
    samples: bool = False
    """Write each query's generated rows, with distances, weights and predictions."""


class Spec(Section):
    """A lime-cli spec."""

    data: QuerySource | None = None
    """The rows to explain. Only partial dependence and `gates.monotonic` run without them."""
    reference_data: Source | None = None
    """The rows that queries are compared with, usually the training data. Required for tabular inputs."""
    model: ModelSource
    """The model to explain."""
    predicted_target: Some[Name] = Field(default_factory=list)
    """Class labels or their SAS names (`P_BAD1`), required for a classifier; else names of outputs."""
    input: Some[InputGroup] = Field(default_factory=list)
    """The inputs to explain. By default the model's columns: numbers interval, the rest nominal."""
    derived: dict[Name, Arithmetic] = Field(default_factory=dict)
    """Columns computed from others in every row, as in `{LTV: LOAN / VALUE}`."""
    constraints: Some[Comparison] = Field(default_factory=list, max_length=limits.CONSTRAINTS)
    """Comparisons that every row must meet, as in `[BALANCE <= LIMIT]`."""
    decision: Decision | None = None
    """Which queries are adverse, and so get reasons and a notice."""
    surrogate: bool = True
    """Whether to fit LIME's surrogate. `false` runs only the other analyses."""
    sample_size: Annotated[int, Field(ge=10, le=limits.SAMPLE_SIZE)] = 5000
    """Generated rows for each query. With `sampling: reference`, if given, the most rows to use."""
    seed: Annotated[int, Field(ge=-(2**63), lt=2**64)] = 1
    """The seed of all random draws."""
    exponential_kernel: Width | Literal["auto"] | None = "auto"
    """`auto` moves a few inputs at a time. A width, in reference standard deviations, moves them all at once,
    as in classic LIME. For text and images it is a cosine distance, and `auto` is 0.25."""
    mixed_distance_weight: Annotated[float, Field(ge=0, le=1e6)] = 1
    """The weight of a nominal mismatch in the squared distance. Under `auto`, 2 makes one half as common."""
    sampling: Literal["sobol", "random", "reference"] = "sobol"
    """How the neighbourhood is drawn."""
    selection: Literal["lasso", "none"] = "lasso"
    """Whether the surrogate keeps only the inputs that matter."""
    min_effects: Annotated[int, Field(ge=0)] | None = None
    """The fewest inputs to select. A nominal input counts once, and the intercept does not count."""
    max_effects: Annotated[int, Field(ge=1)] | None = None
    """The most inputs to select."""
    include_missing: bool = False
    """Whether missing is a level of nominal inputs in generated data."""
    impute: Literal["none", "mean", "weightedMean"] = "none"
    """Fill a query's missing interval values, and flag the row."""
    freq: Name | None = None
    """A column of the reference data that counts how often each row occurs."""
    weight: Name | None = None
    """A column of the reference data that weights each row."""
    scale: Literal["probability", "logOdds"] = "probability"
    """The scale of a classifier's predictions, in every table."""
    representation: Literal["values", "bins"] = "values"
    """Whether an interval input's term is its value, or lying in the query's bin."""
    n_threads: Annotated[int, Field(ge=1, le=1024)] | None = None
    """Cores to use. By default all."""
    diagnostics: Diagnostics = Diagnostics()
    """Checks on how far to trust an explanation."""
    partial_dependence: PartialDependence | None = None
    """The model's average curves."""
    what_if: WhatIf | None = None
    """Each query's curves and suggested changes."""
    reasons: Reasons | None = None
    """The inputs that count against each query."""
    by: Some[Name] = Field(default_factory=list)
    """Any columns whose values divide the summaries and drift into segments."""
    gates: Gates = Gates()
    """Limits that decide the exit code."""
    output: Output = Output()
    """Where results go."""

    @property
    def stated_width(self) -> float | None:
        return None if self.exponential_kernel == "auto" else self.exponential_kernel

    @property
    def examines_model(self) -> bool:
        """Whether there is work on the model and the reference data alone."""
        return bool(self.partial_dependence or self.gates.monotonic)

    @property
    def kind(self) -> str:
        """What is explained: `table`, `text` or `image`."""
        return (
            next((group.level for group in self.input if group.level in ("text", "image")), None) or "table"
        )
